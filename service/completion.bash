# shellcheck shell=bash
# Completion for everprof and everprofd. It asks the programs themselves for their commands,
# options and choices.

# Offers the lines on standard input that continue $cur, each after the prefix $1.
_everprof_offer() {
	local line plain=${cur//\\/}

	plain=${plain#[\"\']}
	while IFS= read -r line; do
		[[ -n $line && $1$line == "$plain"* ]] || continue
		[[ $cur == [\"\']* ]] || printf -v line %q "$line"
		COMPREPLY+=("$1$line")
	done
}

_everprof_marks() {
	local i database=()

	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		--db) database=(--db "${words[i + 1]/#\~/$HOME}") ;;
		--db=*) database=("${words[i]}") ;;
		esac
	done
	"${asked[0]}" history "${database[@]}" --color never 2>/dev/null |
		sed -n 's/^[-0-9 :]*  mark //p' | sort -u
}

_everprof_events() {
	"${asked[0]/%everprofd/everprof}" events --color never 2>/dev/null |
		sed -n '2,$s/^\([^ (:]*\) .*/\1/p'
}

# The complaint about a wrong value lists the right ones. --help keeps the command from running.
_everprof_choices() {
	"${asked[@]}" "$1" '?' --help 2>&1 >/dev/null | sed -n 's/.*he choices are //p' |
		tr -d ' ' | tr , '\n'
}

# $1 is the option, and $2 what the help calls its value.
_everprof_value() {
	case $2:$1 in
	*:--since | *:--until) _everprof_offer "" < <(_everprof_marks) ;;
	EVENT:*) _everprof_offer "${cur%"${cur##*,}"}" < <(_everprof_events) ;;
	DIR:* | FILE:*) _filedir ;;
	PATH:*) _filedir -d ;;
	GROUP:*) _everprof_offer "" < <(compgen -g) ;;
	PID:*) _pids ;;
	*) _everprof_offer "${cur%"${cur##*,}"}" < <(_everprof_choices "$1") ;;
	esac
}

# The command that `record` or `stat` runs has a completion of its own. Fails if none has begun.
_everprof_recorded() {
	local i

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return 0
		fi
	done
	return 1
}

_everprof() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split
	_init_completion -s || return
	local i help option value asked=("${words[0]/#\~/$HOME}")

	if [[ ${asked[0]} != *everprofd ]]; then
		for ((i = 1; i < cword && ${#asked[@]} == 1; i++)); do
			[[ ${words[i]} == -* || ${words[i]} == help || ${words[i - 1]} == --db ]] ||
				asked+=("${words[i]}")
		done
		if [[ ${#asked[@]} == 1 && $prev == --db ]]; then
			_filedir
			return
		elif [[ ${#asked[@]} == 1 ]]; then
			_everprof_offer "" < <("${asked[0]}" --help 2>/dev/null |
				sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p')
			[[ $cur != -* ]] || _everprof_offer "" <<<$'--db\n--help\n--version'
			return
		fi
	fi
	_everprof_recorded && return
	help=$("${asked[@]}" --help 2>/dev/null) || return
	# "-e --event EVENT" for each option; the letter and the value may be missing.
	help=$(sed -nE 's/^  ((-.), |    )(--[^ ]+)( [^ ]+)?(  .*)?$/\2 \3\4/p' <<<"$help")
	while read -ra option; do
		value=${option[-1]}
		if [[ $value != -* && ($prev == "${option[0]}" || $prev == "${option[-2]}") ]]; then
			_everprof_value "${option[-2]}" "$value"
			return
		fi
	done <<<"$help"
	if [[ ${asked[1]-} =~ ^(record|stat)$ && -n $cur && $cur != -* ]]; then
		_everprof_offer "" < <(compgen -c -- "$cur")
	elif [[ -n $cur && $cur != -* ]]; then
		_filedir
	else
		_everprof_offer "" < <(grep -oE -- '--[^ ]+' <<<"$help --help")
	fi
}

complete -F _everprof everprof everprofd
