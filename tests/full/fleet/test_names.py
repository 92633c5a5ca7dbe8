"""The names of containers in a fleet, against the host's own answers."""

from support.containers import names_in, record_cluster


def test_containers_have_their_names_in_a_fleet(lab, fleet):
    expected = record_cluster(lab)
    fleet.push()
    assert names_in(lab, "--db", fleet.url) == expected
    for selection in (["--container", "ca*"], ["--pod", "api-0"], ["--namespace", "shop"]):
        assert names_in(lab, "--db", fleet.url, *selection) == names_in(lab, *selection) != {}
