import pandas as pd
import whylogs
from whylogs.core.schema import DatasetSchema
from whylogs.core.segmentation_partition import ColumnMapperFunction, SegmentationPartition

from benchmarks.speed.timing import Stopwatch


def profile(predictions, groups, numeric, categorical):
    """One profile per cell, in one call. Profiles can be merged, so the cells give every slice."""
    frame = pd.read_parquet(predictions, columns=["score", *groups, *numeric, *categorical])
    cells = SegmentationPartition(name="cells", mapper=ColumnMapperFunction(col_names=groups))
    schema = DatasetSchema(segments={cells.name: cells})
    whylogs.log(frame.head(1000), schema=schema)  # what it loads on first use is not timed
    with Stopwatch() as watch:
        profiles = whylogs.log(frame, schema=schema)
    views = [profiles.profile(segment).view() for segment in profiles.segments()]
    assert sum(view.get_column("score").get_metric("counts").n.value for view in views) == len(frame)
    return watch.result()
