"""An import of more samples than memory should hold."""

from support.perfdata import many_samples


def test_memory_does_not_grow_with_the_samples(lab):
    def peak(*words):
        script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, "
        script += "stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        return int(lab.call("python3", "-c", script, lab.program, *words).stdout)

    peaks = [(peak("import", many_samples(lab, n)), peak("samples")) for n in (150000, 1500000)]
    assert lab.json("report")["samples"] == 1500000
    assert all(large < small * 1.25 for small, large in zip(*peaks)), peaks


def test_a_large_import_gets_summaries(lab):
    lab.everprof("import", many_samples(lab, 2000000))
    assert list(lab.db.glob("summaries/*")) and lab.json("report")["samples"] == 2000000
    lab.everprof("check")
    assert "summaries of 0 periods" in lab.everprof("check", "--upgrade").stdout
