"""The committee that proposes the chapters."""

from typing import Annotated

from pydantic import Field

from xbook.config.section import Section

USUAL_WEIGHT = 1.0

Weight = Annotated[float, Field(ge=0, le=100)]


class ScoutWeights(Section):
    surging: Weight = USUAL_WEIGHT
    disputed: Weight = USUAL_WEIGHT
    changed: Weight = USUAL_WEIGHT
    followed: Weight = USUAL_WEIGHT
    new: Weight = USUAL_WEIGHT


class Committee(Section):
    weights: ScoutWeights = ScoutWeights()
    timeout_seconds: Annotated[float, Field(gt=0, le=600)] = 10
