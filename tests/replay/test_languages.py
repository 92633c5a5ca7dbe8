"""Reading the frames of interpreted languages, from databases with planted stacks."""

import json
import re

import pytest

from support.pages import counts
from support.scripts import (
    INTERPRETER,
    IS_SOURCE,
    SHOP,
    SOURCE_IS_NEWER,
    START,
    Plot,
    folded,
    image_id,
    plant_shop,
)
from support.terminal import Terminal

STACKS = {
    "all": {
        "main": 1,
        "main;<module>;render": 2,
        "main;<module>;render;concat": 4,
        "main;<module>;render;sort": 8,
        "main;<module>;render;sort;weigh": 16,
        "main;<module>;render;sort;weigh;hash;fault": 32,
    },
    "language": {"main": 1, "<module>;render": 14, "<module>;render;weigh": 48},
    "native": {
        "main": 1,
        "main;eval": 2,
        "main;eval;concat": 4,
        "main;eval;sort": 8,
        "main;eval;sort;eval": 16,
        "main;eval;sort;eval;hash;fault": 32,
    },
}


def leaves(stacks):
    found = {}
    for stack, count in stacks.items():
        found[stack.split(";")[-1]] = found.get(stack.split(";")[-1], 0) + count
    return found


@pytest.mark.parametrize("how", ["seal", "log"])
@pytest.mark.parametrize("frames", STACKS)
def test_every_reader_shows_the_same_frames(lab, how, frames):
    plant_shop(lab, how)
    assert folded(lab, "--frames", frames) == STACKS[frames]
    assert lab.counts("symbol", "--frames", frames) == leaves(STACKS[frames])
    listed = {}
    text = lab.everprof("samples", "--stacks", "--frames", frames, "--format", "json").stdout
    for sample in map(json.loads, text.splitlines()):
        stack = ";".join(frame["symbol"] for frame in [*sample["callers"][::-1], sample])
        listed[stack] = listed.get(stack, 0) + 1
    assert listed == STACKS[frames]
    text = lab.everprof("samples", "--frames", frames, "--format", "json").stdout
    symbols = [json.loads(line)["symbol"] for line in text.splitlines()]
    assert {name: symbols.count(name) for name in symbols} == leaves(STACKS[frames])
    lab.everprof("check")


def test_selection_follows_the_choice_of_frames(lab):
    plant_shop(lab)
    assert lab.counts("image") == {"[python]": 18, INTERPRETER: 13, "[kernel]": 32}
    assert lab.counts("app", "--image", "[python]", "--frames", "language") == {INTERPRETER: 62}
    assert lab.counts("image", "--image", "[python]", "--frames", "native") == {}
    assert lab.counts("image", "--image", "interpreter", "--frames", "native") == {INTERPRETER: 31}
    assert lab.counts("symbol", "--symbol", "render", "--frames", "language") == {"render": 14}
    assert lab.counts("symbol", "--symbol", "fault", "--frames", "language") == {}
    assert "all, language, native" in lab.everprof("report", "--frames", "x", status=2).stderr
    assert "machine code" in lab.everprof("c2c", "--frames", "language", status=2).stderr


def test_only_the_other_choices_read_stacks_for_a_flat_report(lab):
    plant_shop(lab)
    (stacks,) = lab.db.glob("epochs/*/stacks")
    stacks.unlink()
    assert not lab.json("report", "--by", "symbol")["partial"]
    assert lab.json("report", "--by", "symbol", "--frames", "native")["partial"]


def test_lines_and_totals(lab):
    plant_shop(lab)
    rows = lab.rows("symbol,line", "--frames", "language", "--image", "[python]")
    assert {row["file"] for row in rows} == {str(lab.dir / "shop.py")}
    assert {(row["symbol"], row["line"]): row["samples"] for row in rows} == {
        ("render", 2): 6,
        ("render", 3): 8,
        ("weigh", 6): 48,
    }
    totals = {row["symbol"]: row["total_samples"] for row in lab.rows("symbol", "--total")}
    assert (totals["<module>"], totals["render"], totals["weigh"]) == (62, 62, 48)
    assert "eval" not in totals


def test_the_classic_commands_show_the_interpreter(lab):
    plant_shop(lab)
    text = lab.call(lab.prefix / "bin/opreport", "-l", f"--session-dir={lab.db}").stdout
    assert len(re.findall(r"^18 .* eval$", text, re.M)) == 1 and "python" not in text


def test_stacks_that_were_cut_or_pruned(lab):
    plot = Plot(lab)
    at = plot.shop()
    top, render = at("<module>", 8), at("render", 2)
    plot.live(
        (1, [plot.main, top, render, plot.pruned, render]),
        (2, [plot.main, top, plot.pruned, render]),
        (4, [plot.main, top, render, plot.loop, plot.pruned, plot.hash]),
        (8, [plot.main, top, plot.pruned, plot.hash]),
        (16, plot.own(top, plot.cut, plot.sort, render)),
        (32, [render]),
        (64, plot.own(top, at(None, 0))),
        (128, [top, render, render, plot.loop, plot.in_loop, render]),
    ).store()
    assert folded(lab) == {
        "main;<module>;render": 1,
        "main;<module>;[pruned];render": 2,
        "main;<module>;render;[pruned];hash": 4,
        "main;<module>;[pruned];hash": 8,
        "<module>;[truncated];sort;render": 16,
        "render": 32,
        "<module>;[python]": 64,
        "<module>;render;render": 128,
    }
    assert folded(lab, "--frames", "language") == {
        "<module>;render": 1 + 4 + 16,
        "<module>;[pruned];render": 2,
        "<module>;[pruned]": 8,
        "render": 32,
        "<module>;[python]": 64,
        "<module>;render;render": 128,
    }
    assert folded(lab, "--frames", "native") == {
        "main;[pruned]": 1 + 2,
        "main;eval;[pruned];hash": 4,
        "main;[pruned];hash": 8,
        "[truncated];sort;eval": 16,
        "[pruned]": 32,
        "eval": 64,
        "eval;eval": 128,
    }
    assert lab.counts("image", "--frames", "language") == {"[python]": 247, "[pruned]": 8}
    assert lab.counts("image", "--frames", "native") == {INTERPRETER: 220, "[pruned]": 35}


def test_scripts_share_one_sample_file(lab):
    plot = Plot(lab)
    scripts = [plot.script(f"/srv/m{n}.py", f"{n}", {"_Z1fv": 1}) for n in range(40)]
    plot.live(*((1, plot.own(at("_Z1fv", 2))) for at in scripts)).store()
    assert sorted(path.name.split("-")[0] for path in lab.db.glob("epochs/*/*.samples")) == [
        "interpreter",
        "other",
    ]
    assert [row["symbol"] for row in lab.rows("symbol")] == ["_Z1fv"] * 40


def plant_deploy(lab, old="/srv/shop/models.py", new="/srv/shop/models.py"):
    """After 20 s, a new version of `save` spends more time, most of it in native callees. Another
    file has a `save` too, and a third is first sampled then."""
    plot = Plot(lab)
    first = plot.script(old, "old", {"save": 3})("save", 4)
    second = plot.script(new, "new", {"load": 1, "save": 7})("save", 8)
    other = plot.script("/srv/users/models.py", "other", {"save": 3})("save", 4)
    late = plot.script("/srv/late.py", "late", {"run": 1})("run", 1)

    def saving(frame, own, native):
        return (own, plot.own(frame)), (native, [frame, plot.loop, plot.concat])

    plot.live(*saving(first, 100, 100), (800, plot.own(other)), seconds=20)
    after = [*saving(second, 150, 650), (800, plot.own(other)), (40, plot.own(late))]
    return plot.live(*after, seconds=20).store()


def by_file(rows, value):
    return {(row["symbol"], row["defined_in"]): value(row) for row in rows if row.get("defined_in")}


def test_a_function_is_its_name_and_file(lab):
    plant_deploy(lab)
    assert by_file(lab.rows("symbol"), lambda row: row["samples"]) == {
        ("save", "/srv/shop/models.py"): 5000,
        ("save", "/srv/users/models.py"): 32000,
        ("run", "/srv/late.py"): 800,
    }


@pytest.mark.parametrize(
    "old,new",
    [
        ("/srv/shop/models.py", "/srv/shop/models.py"),
        ("/srv/20260101/shop/models.py", "/srv/3f9ac01/shop/models.py"),
        ("/lib/shop-1.9/models.py", "/lib/shop-1.10.2/models.py"),
    ],
)
def test_diff_and_changes_follow_a_function_through_a_deploy(lab, old, new):
    plant_deploy(lab, old, new)
    sides = ["--base", f"--until @{START + 20}", "--new", f"--since @{START + 20}"]
    rows = lab.json("diff", *sides, "--all", "--frames", "language")["rows"]
    assert by_file(rows, lambda row: (row["base"]["samples"], row["new"]["samples"])) == {
        ("save", new): (4000, 16000),
        ("save", "/srv/users/models.py"): (16000, 16000),
        ("run", "/srv/late.py"): (0, 800),
    }
    assert f"save ({new})" in lab.everprof("diff", *sides).stdout
    (change,) = lab.json("changes")["changes"]
    assert change["time"] == START + 20 and change["functions"][0]["symbol"] == "concat"
    assert [(h["kind"], h["subject"]) for h in change["happenings"]] == [("replaced", new)]
    assert change["user_function"]["defined_in"] == new
    assert change["user_function"]["before"] == {"percent": 20}
    assert "Its source: everprof annotate --symbol save " in lab.everprof("changes").stdout
    (change,) = lab.json("changes", "--frames", "language")["changes"]
    found = by_file(change["functions"], lambda f: (f["before"]["samples"], f["after"]["samples"]))
    assert found["save", new] == (4000, 16000)


def annotated(lab, *options):
    functions = lab.json("annotate", "--image", "[python]", *options)["functions"]
    return {
        line["line"]: (line["samples"], line["callee_samples"], line["text"])
        for function in functions
        for line in function["lines"]
    }


RENDER = {2: (2, 4, "    text = str(invoice)"), 3: (0, 56, "    return sorted(text, key=weigh)")}
UNSEEN = {2: (2, 4, None), 3: (0, 56, None)}


def test_annotate_shows_the_kept_source(lab):
    plant_shop(lab)
    (lab.dir / "shop.py").write_text("replaced\n" * 9)
    assert annotated(lab, "--symbol", "render") == RENDER
    assert annotated(lab, "--symbol", "<module>") == {8: (0, 62, "render(1)")}
    assert annotated(lab, "--symbol", "render", "--frames", "language")[3][:2] == (8, 48)
    text = lab.everprof("annotate", "--symbol", "render").stdout
    assert "def render(invoice):" in text and "image id" not in text
    assert "render total: 2 samples" in lab.everprof("annotate", "--whole-files").stdout
    failure = lab.everprof("annotate", "--symbol", "render", "--assembly", status=1)
    assert "--frames native" in failure.stderr


def test_annotate_takes_only_the_source_that_ran(lab):
    plant_shop(lab, kept=False)
    (lab.dir / "shop.py").write_text(SHOP)
    assert annotated(lab, "--symbol", "render") == RENDER
    (lab.dir / "old").mkdir()
    (lab.dir / "shop.py").rename(lab.dir / "old/shop.py")
    (lab.dir / "shop.py").write_text("\n" + SHOP)
    (lab.db / "images" / image_id(SHOP) / "binary").write_text("damaged\n" * 9)
    assert annotated(lab, "--symbol", "render", "--source-dir", ".") == UNSEEN
    assert "changed since it ran" in lab.everprof("annotate", "--symbol", "render").stdout
    assert annotated(lab, "--symbol", "render", "--source-dir", "old") == RENDER
    assert annotated(lab, "--symbol", "render", "--source-map", f"{lab.dir}=old") == RENDER


def test_a_source_without_a_hash_must_be_named(lab):
    plant_shop(lab, flags=0)
    (lab.dir / "shop.py").write_text(SHOP)
    assert annotated(lab, "--symbol", "render") == UNSEEN
    assert "--source-dir" in lab.everprof("annotate", "--symbol", "render").stderr
    assert annotated(lab, "--symbol", "render", "--source-dir", ".") == RENDER


def test_a_source_that_was_reloaded_has_a_caveat(lab):
    plant_shop(lab, flags=IS_SOURCE | SOURCE_IS_NEWER)
    text = lab.everprof("annotate", "--symbol", "render").stdout
    assert "changed after the program started" in text and "str(invoice)" in text


def test_an_archive_has_all_frames_and_the_sources(lab):
    plant_shop(lab)
    assert "1 source file" in lab.everprof("archive", "-o", "all", "--frames", "native").stderr
    for frames, stacks in STACKS.items():
        assert folded(lab, "--db", "all", "--frames", frames) == stacks
    assert annotated(lab, "--db", "all", "--symbol", "render") == RENDER
    lab.everprof("archive", "-o", "bare", "--no-binaries", "--symbol", "render")
    assert annotated(lab, "--db", "bare") == {2: (2, 0, None)}
    lab.everprof("archive", "-o", "no", "--frames", "native", "--symbol", "eval", status=2)


def test_an_archive_takes_a_script_from_disk_only_if_it_may(lab):
    plant_shop(lab, kept=False)
    (lab.dir / "shop.py").write_text(SHOP)
    (lab.dir / "shop.py").chmod(0o644)
    assert "1 source file" in lab.everprof("archive", "-o", "public").stderr
    (lab.dir / "shop.py").chmod(0o600)
    said = lab.everprof("archive", "-o", "private").stderr
    assert ("shop.py is left out" in said) == ((lab.dir / "shop.py").stat().st_uid == 0)


def test_exports_have_files_and_lines(lab):
    plant_shop(lab)
    script = str(lab.dir / "shop.py")
    lab.everprof("export", "-o", "cpu.pb.gz")
    pprof = ["go", "tool", "pprof", "-top", "-lines", "-sample_index=samples", "cpu.pb.gz"]
    text = lab.call(*pprof, env={"HOME": str(lab.dir)}).stdout
    assert re.search(rf"^ +16 .* 48 .* weigh {script}:6$", text, re.M)
    scope = json.loads(lab.everprof("export", "--format", "speedscope").stdout)
    assert {"name": "render", "file": script} in scope["shared"]["frames"]
    lab.everprof("export", "-o", "callgrind.out")
    text = lab.call("callgrind_annotate", "--auto=no", "--show=Samples", "callgrind.out").stdout
    assert re.search(r"^ *16 .*shop.py:weigh", text, re.M)
    assert "weigh" in lab.everprof("export", "--format", "svg").stdout


def test_the_page_keeps_namesakes_apart(chromium, lab):
    plant_deploy(lab).everprof("view")
    chromium.open((lab.dir / "everprof.html").as_uri())
    assert counts(chromium) == {
        "save (/srv/shop/models.py)": 5000,
        "save (/srv/users/models.py)": 32000,
        "concat": 15000,
        "run": 800,
    }
    chromium.find("#table button", "run").click()
    assert chromium.rows("#code .hottest")[0][-1] == "late"
    chromium.find("#show-assembly").click()
    assert "--frames native" in chromium.text("#code")
    assert not chromium.complaints()


def test_top_leads_to_the_source(lab):
    terminal = Terminal(plant_shop(lab), "--frames", "language")
    terminal.shows(r"62 .*\[python\]")
    terminal.shows(r"48 .*weigh \(", "Enter")
    terminal.shows(r"return ord\(letter\)", "Enter")
    terminal.quit()
