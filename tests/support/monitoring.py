"""The daemon's status as Prometheus reads it."""

from prometheus_client.parser import text_string_to_metric_families


def metrics(lab, status=0):
    text = lab.everprof("status", "--format", "prometheus", status=status).stdout
    families = list(text_string_to_metric_families(text))
    assert all(family.type != "unknown" and family.documentation for family in families)
    assert len({family.name for family in families}) == len(families)
    return {sample.name: sample for family in families for sample in family.samples}
