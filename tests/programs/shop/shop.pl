# See shop.py.
use strict;
use warnings;
use List::Util qw(first);
use POSIX ();
use Config;
use if $Config{useithreads} && !@ARGV, "threads";

sub spin {
    my $total = 0;
    for my $number (1 .. 80_000) {    # /* LOOP */
        $total += $number * $number;    # /* HOT */
    }
    return $total;
}

package Shop::Invoice {
    sub render {
        return main::spin();    # /* CALL */
    }
}

sub weigh { return spin() }
sub callback { return first(\&weigh, 1) }
sub guarded { return eval { spin() } }
sub in_thread { return spin() }
sub in_child { spin(); return POSIX::_exit(0) }
sub even { return $_[0]->() }
sub odd { return $_[0]->() }

sub deep {
    no warnings 'recursion';
    return $_[0] ? deep($_[0] - 1) : spin();
}

sub recycle {
    my ($number) = @_;
    my $function = eval qq{#line 1 "made_$number"\nsub made_$number { spin() } \\&made_$number};
    $number % 2 ? odd($function) : even($function);
    return delete $main::{"made_$number"};
}

sub main {
    for (my $number = 0;; $number += 3) {
        Shop::Invoice->render;
        callback();
        guarded();
        deep(200);
        threads->create(\&in_thread)->join if $Config{useithreads};
        waitpid(fork || in_child(), 0);
        recycle($_) for $number .. $number + 2;
    }
}

if (@ARGV) {
    Shop::Invoice->render for 1 .. $ARGV[0];
} else {
    main();
}
