"""The request models of an ask."""

from pydantic import Field

from service.fields import Count, KeyedRequest, Params, Seconds, StudyName
from service.schemas.common import create_example_config


class AskOptions(KeyedRequest):
    """The fields of an ask, and of a tell that also asks."""

    study: StudyName
    fixed: Params = Field({}, description="Settings that cannot be chosen this time.")
    current_params: Params = Field({}, description="Where the rig is now, if it was moved. `max_move` counts from it.")
    lease_seconds: Seconds | None = Field(None, description="A trial that is not told within this is abandoned.")


class AskRequest(AskOptions):
    """A request for `count` trials."""

    model_config = create_example_config(study="beam", count=1)

    count: Count = 1
