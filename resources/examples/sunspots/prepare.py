"""Write sunspots.csv from the yearly counts of 1700 to 2008, which statsmodels has from NOAA."""

from pathlib import Path

from statsmodels.datasets import sunspots

table = sunspots.load_pandas().data.set_axis(["year", "spots"], axis="columns")
for years in range(1, 10):
    table[f"before_{years}"] = table.spots.shift(years)
table.dropna().to_csv(Path(__file__).with_name("sunspots.csv"), index=False)
