"""A job, as the SDK shows it."""

from dataclasses import dataclass

from google.longrunning import operations_proto_pb2 as operations

from sartor.errors import BadInputError, SartorError
from sartor.rpc.status import from_status
from sartor.v1 import orchestrator_pb2 as api
from sartor.v1.types_pb2 import Outfit


@dataclass(frozen=True)
class Job:
    """A reconstruction or an animation, as it stood when the server was asked."""

    operation: operations.Operation

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def done(self) -> bool:
        return self.operation.done

    @property
    def metadata(self) -> api.JobMetadata:
        return api.JobMetadata.FromString(self.operation.metadata.value)

    @property
    def state(self) -> str:
        """queued, running, succeeded, failed or cancelled."""
        return api.JobState.Name(self.metadata.state).removeprefix("JOB_STATE_").lower()

    @property
    def stage(self) -> str | None:
        """The last stage that began."""
        return next(reversed(self.stage_seconds), None)

    @property
    def stage_seconds(self) -> dict[str, float]:
        return {stage.stage: stage.duration.ToMilliseconds() / 1000 for stage in self.metadata.stages}

    @property
    def error(self) -> SartorError | None:
        return from_status(self.operation.error) if self.operation.HasField("error") else None

    def result(self) -> Outfit:
        """The outfit. Raises the job's error if it has one."""
        if not self.done:
            raise BadInputError("JOB_NOT_DONE", f"{self.name} is still {self.state}.")
        if error := self.error:
            raise error
        return Outfit.FromString(self.operation.response.value)
