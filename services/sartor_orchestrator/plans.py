"""The stages that each kind of job goes through, and the blobs that pass between them."""

from google.protobuf.message import Message

from sartor.rpc.messages import options_to_message
from sartor.v1.fitting_pb2 import AnimateRequest
from sartor.v1.layering_pb2 import LayerRequest
from sartor.v1.perception_pb2 import PerceiveRequest
from sartor.v1.reconstruction_pb2 import ReconstructRequest
from sartor.v1.templates_pb2 import FitTemplatesRequest
from sartor_orchestrator.records import Order


def plan(order: Order) -> dict[str, Message]:
    """A request for each stage, in turn. The last writes the `glb` and `summary` blobs, and perhaps `sheet`."""
    blob, task = order.blob, order.task
    if "motion" in order.inputs:
        animate = AnimateRequest(outfit_blob=blob("outfit"), motion_blob=blob("motion"), frame=task.frame)
        animate.glb_blob, animate.summary_blob = blob("glb"), blob("summary")
        return {"fitting": animate}
    options = options_to_message(task.options)
    fit = FitTemplatesRequest(options=options, templates_blob=blob("templates"))
    reconstruct = ReconstructRequest(
        options=options,
        templates_blob=blob("templates"),
        checkpoint_blob=blob("checkpoint"),
        glb_blob=blob("glb"),
        summary_blob=blob("summary"),
        sheet_blob=blob("sheet") if task.render_sheet else "",
    )
    first: dict[str, Message]
    if "scan" in order.inputs:
        fit.survey_blob = reconstruct.survey_blob = blob("survey")
        first = {"layering": LayerRequest(scan_blob=blob("scan"), survey_blob=blob("survey"))}
    else:
        fit.observation_blob = reconstruct.observation_blob = observation = blob("observation")
        first = {"perception": PerceiveRequest(options=options, photo_blob=blob("photo"), observation_blob=observation)}
    return first | {"templates": fit, "reconstruction": reconstruct}
