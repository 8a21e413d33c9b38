"""Write nhefs.csv from the NHEFS of the US National Center for Health Statistics. It needs `causaldata`."""

from pathlib import Path

from causaldata import nhefs

KEPT = "seqn qsmk wt82_71 sex race age education smokeintensity smokeyrs exercise active wt71"

table = nhefs.load_pandas().data[KEPT.split()]
table["sex"] = table.sex.astype(int).map({0: "man", 1: "woman"})
table["race"] = table.race.astype(int).map({0: "white", 1: "other"})
table.to_csv(Path(__file__).with_name("nhefs.csv"), index=False)
