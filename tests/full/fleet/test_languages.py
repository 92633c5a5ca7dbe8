"""Language frames in a fleet, against the host's own answers."""

from support.fleets import counts
from support.scripts import folded, plant_shop


def test_every_choice_of_frames_gives_the_hosts_answer(lab, fleet):
    plant_shop(lab)
    fleet.push()
    for frames in ("all", "language", "native"):
        choice = ["--frames", frames]
        assert folded(lab, "--db", fleet.url, *choice) == folded(lab, *choice)
        for keys, *selection in (
            ["image"],
            ["symbol"],
            ["symbol,line,address"],
            ["app", "--image", "[python]"],
            ["symbol", "--symbol", "render", "--symbol", "eval"],
        ):
            local = lab.json("report", "--by", keys, *choice, *selection)
            assert fleet.counts(keys, *choice, *selection) == counts(local)
