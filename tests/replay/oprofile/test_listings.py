"""The op* commands against the output of OProfile itself, on archives that it recorded."""

import os
import re
import shutil
from xml.etree import ElementTree

import pytest

from support.oprofile import op, symbols
from support import contents, shared

BLOB = "/opt/demo/lib/libblob.so"


@pytest.fixture(scope="module", name="lab")
def oracle(module_lab):
    lab = module_lab
    lab.dir = shutil.copytree(shared("oprofile"), lab.dir / "oracle", copy_function=shutil.copyfile)
    for path in lab.dir.glob("archive*/opt/**/*"):
        os.utime(path, (1700000000, 1700000000))
    for path in [lab.dir, lab.dir / "expected"]:
        path.chmod(0o755)
    return lab


def without_prose(text):
    text = re.sub(r"events \(.*?\) with", "events with", text)
    return re.sub(r"(Interpretation of command line:\n)( \* \w.*\n)+", r"\1", text)


def with_dynamic_symbol(text):
    """OProfile ignores .dynsym, where the stripped library's one function has its name."""
    text = re.sub(rf"(libblob.so +(?:demo +)?){BLOB}", r"\1blob_spin", text)
    text = re.sub(r"^00000000(.*blob_spin)", r"000010f9\1", text, flags=re.M)
    named = 'name="blob_spin"  startingaddr="000010f9"'
    return text.replace(f'name="{BLOB}"  startingaddr="00000000"', named)


def run_case(lab, number):
    lines = (lab.dir / "commands.tsv").read_text().splitlines()[1:]
    assert len(lines) == 40
    name, _, status, command = lines[number - 1].split("\t")
    env = {"PATH": f"{lab.prefix}/bin:/usr/bin:/bin", "LC_ALL": "C"}
    command = command.replace("expected/31-gprof.gmon", "ours.gmon")
    done = lab.call("bash", "-c", command, status=int(status), env=env)
    expected = (lab.dir / f"expected/{name}.txt").read_text().replace("/opt/oracle", str(lab.dir))
    assert done.stderr or not int(status)
    assert "modification time" not in done.stderr
    return without_prose(done.stdout), with_dynamic_symbol(without_prose(expected))


@pytest.mark.parametrize("number", range(1, 40))
def test_the_same_output(lab, number):
    ours, theirs = run_case(lab, number)
    assert ours == theirs
    if number == 31:
        theirs = (lab.dir / "expected/31-gprof.gmon").read_bytes()
        assert (lab.dir / "ours.gmon").read_bytes() == theirs


def blocks(text):
    """For each function: its row, and the counts of its callers and of its callees."""
    found = {}
    for block in text.split("-" * 79 + "\n")[1:-1]:
        rows = [(line[0] == " ", *line.split(None, 2)) for line in block.splitlines()]
        at = next(i for i, row in enumerate(rows) if not row[0])
        sides = [[(int(row[1]), row[3]) for row in side] for side in (rows[:at], rows[at:][1:])]
        found[rows[at][3]] = (rows[at], *sides)
    return found


def test_the_same_call_graph_without_the_false_arcs_of_0_9_9(lab):
    ours, theirs = map(blocks, run_case(lab, 40))
    assert list(ours) == list(theirs)
    blob, kernel = (next(name for name in theirs if part in name) for part in ("blob", "vmlinux"))
    for name, (row, *sides) in theirs.items():
        callers, callees = ([arc for arc in side if arc != (int(row[1]), name)] for side in sides)
        callers += [(1, blob)] if name == kernel else []
        callees += [(1, kernel)] if name == blob else []
        assert ours[name] == (row, callers, callees)


def test_an_archive_stays_as_it_is_and_can_be_archived_again(lab):
    before = contents(lab.dir / "archive")
    listed = op(lab, "oparchive", "-l", "archive:archive").stdout.split()
    assert f"{lab.dir}/archive/opt/demo/bin/demo" in listed and all(map(os.path.exists, listed))
    for session in ("current", "apps"):
        op(lab, "oparchive", "-o", "again", "archive:archive", f"session:{session}")
    for words in (["-c"], ["-l", "-g", "session:apps"]):
        first, second = (op(lab, "opreport", f"archive:{a}", *words) for a in ("archive", "again"))
        assert first.stdout == second.stdout
    assert contents(lab.dir / "archive") == before


def test_what_oprofile_gets_wrong(lab):
    def of(*words):
        return symbols(lab, "archive:archive", *words)

    assert of("image:/opt/demo/bin/demo") == of() and "parse" in of()
    assert of("lib-image:/opt/demo/lib/libblob.so") == {"blob_spin": 14}
    assert of("session:current,after")["parse"] == 368 + 118
    assert of("session:current,after", "session-exclude:after") == of()
    name = "geo::total(std::vector<long, std::allocator<long> > const&, unsigned int)"
    assert list(of("-i", name).values()) == [11]


def test_an_archive_that_has_lost_its_times_is_checked_by_its_code(lab):
    copy = shutil.copytree(lab.dir / "archive", lab.dir / "copy", copy_function=shutil.copyfile)
    for path in copy.rglob("*"):
        os.utime(path, (1800000000, 1800000000))
    assert symbols(lab, "archive:copy")["parse"] == 368
    shutil.copyfile(copy / "opt/demo/bin/odd", copy / "opt/demo/bin/demo")
    os.utime(copy / "opt/demo/bin/demo", (1800000000, 1800000000))
    assert symbols(lab, "archive:copy")["/opt/demo/bin/demo"] == 649


def test_xml_with_details_and_classes(lab):
    text = op(lab, "opreport", "-X", "-d", "-g", "archive:archive", "session:cpus").stdout
    root = ElementTree.fromstring(text)
    assert [(c.get("name"), c.get("cpu")) for c in root.iter("class")] == [("c0", "0"), ("c1", "1")]
    parse = root.find("symboltable/symboldata[@name='parse']").get("id")
    counts = root.findall(f"binary/symbol[@idref='{parse}']/count")
    assert {count.get("class"): int(count.text) for count in counts} == {"c0": 56, "c1": 64}
    details = root.findall(f"detailtable/symboldetails[@id='{parse}']/detaildata/count")
    assert sum(int(count.text) for count in details) == 120
    assert root.find(f"bytestable/bytes[@id='{parse}']").text.startswith("554889E5")


def test_source_between_instructions_in_intels_syntax(lab):
    words = ["-s", "-a", "-d", "src/demo", "--objdump-params=-M intel", "-i", "legacy_path"]
    text = op(lab, "opannotate", "archive:archive", *words).stdout
    assert re.search(r":\t\tx = x \* 5 \+ 1;\n.*: +13\w\w:\tmov +rdx,QWORD PTR", text)


@pytest.mark.parametrize(
    "words,said",
    [
        ("-c -d", "do not go together"),
        ("{ session:after } { }", "needs --symbols"),
        ("-c { session:after } { }", "differential"),
        ("-l { } { session:after }", "two parts"),
        ("-l { session:after }", "two parts"),
        ("-l { session:threads } { }", "column"),
        ("-X -a", "XML"),
        ("-g", "need --symbols"),
        ("-l -%", "nested"),
        ("-x -m lib", "do not go together"),
        ("session:nope", "one of after, anon"),
        ("sesion:after", "did you mean 'session:'"),
        ("tid:x", "not a number"),
        ("cpu:0", "no sample files found"),
        ("demo", "whole path"),
        ("since:03:00", "kept no times"),
    ],
)
def test_refusals(lab, words, said):
    done = op(lab, "opreport", "archive:archive", *words.split(), status=1)
    assert said in done.stderr and not done.stdout


def test_an_import_gives_runs_with_stacks_and_outlives_its_archive(lab):
    copy = shutil.copytree(lab.dir / "archive", lab.dir / "to-import")
    lab.everprof("import", copy)
    assert "already" in lab.everprof("import", copy, "--session", "after").stderr
    assert "in place of" in lab.everprof("import", copy, "--root", copy).stderr
    shutil.rmtree(copy)
    report = lab.json("report", "--by", "symbol,line")
    assert report["samples"] == 884 and report["rows"][0]["event"] == "CPU_CLK_UNHALTED"
    assert [report["rows"][0][key] for key in ("symbol", "line", "samples")] == ["parse", 29, 167]
    stacks = lab.everprof("export", "--symbol", "fold").stdout
    assert ";main;hash_bytes;fold 126\n" in stacks and ";main;parse;fold 35\n" in stacks
    assert "[truncated];descend;descend;fold 16\n" in stacks
    assert "push" in lab.everprof("annotate", "-a", "--whole-files", "--symbol", "parse").stdout
    assert len(lab.everprof("history").stdout.split("OProfile's session")) == 1 + 8
    images = {row["image"] for row in lab.rows("image", "--run", "all")}
    assert {"[jit]", "[vdso]", "/opt/demo/bin/helper"} <= images
    lab.everprof("check")


def test_an_archive_is_never_laid_over_the_machine(lab):
    words = ["archive:archive", "--list-files", "-o", "/tmp/.."]  # listing writes nothing
    assert "machine's own" in op(lab, "oparchive", *words, status=1).stderr
