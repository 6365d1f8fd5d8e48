"""Never run: mypy checks it against the stubs of an installed wheel, and must need each `ignore`."""

import mpitrace

run = mpitrace.open("traces", through=["mp_*"])
ranks: int = run.ranks
run.matrix(traffic="all", ranks=range(4), since="2s")
mpitrace.scale(run, "other", at=[64, 256])
with mpitrace.region("solve"):
    text: str = run.text("advise")

run.matrix(traffic="air")  # type: ignore[arg-type]
run.profile(rank=0)  # type: ignore[call-arg]
run.export(to="cube")  # type: ignore[call-arg]
