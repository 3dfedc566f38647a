"""Settings of a Sartor process, read from `SARTOR_*` environment variables."""

from pathlib import Path

import platformdirs
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

NO_CLOTH_DIFFUSION = (
    "The `paper` preset needs the full-size ClothDiffusion, which has no public weights: train it with "
    "`sartor train cloth-diffusion --full`, and set SARTOR_CLOTH_DIFFUSION to its folder or its name on the hub."
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SARTOR_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("sartor"))  # the database and blobs
    cache: Path = Field(default_factory=lambda: platformdirs.user_cache_path("sartor"))  # downloaded and derived models
    device: str = "cpu"  # as torch names it
    parser_weights: Path | None = None  # from `sartor train parser`, in place of the shipped ones
    layering_weights: Path | None = None  # likewise, from `sartor train layering`
    refine_with_sam: bool = False  # redraws garment edges with Segment Anything: see docs/perception.md

    lpips: Path | None = None  # a folder of LPIPS's two files, as the texture's perceptual loss in place of a ResNet

    # The diffusion priors: see docs/guidance.md. Those in text are a folder, NAME or NAME@COMMIT.
    compact_cloth_diffusion: Path | None = None  # these two replace the shipped ones
    compact_human_diffusion: Path | None = None
    cloth_diffusion: str | None = None  # enables the `paper` preset, and with it the next two
    stable_diffusion: str = "stable-diffusion-v1-5/stable-diffusion-v1-5"
    human_diffusion: str = "lllyasviel/control_v11p_sd15_openpose"
    blip: str | None = None  # captions the cloth images in training
    triton_address: str | None = None  # the guidance service runs its models there, and not in its own process

    # See docs/extras.md.
    smplh_model: Path | None = None  # an SMPL+H file, as the body in place of Anny
    sam_checkpoint: Path | None = None  # redraws garment edges with this SAM in place of the downloaded one
    marigold: str | None = None  # a Marigold normals pipeline for the front normals: a folder, NAME or NAME@COMMIT

    # Where each service listens, and where the orchestrator finds the stages that run in other processes.
    orchestrator_address: str = "127.0.0.1:50051"
    perception_address: str = "127.0.0.1:50052"
    templates_address: str = "127.0.0.1:50053"
    reconstruction_address: str = "127.0.0.1:50054"
    guidance_address: str = "127.0.0.1:50055"
    layering_address: str = "127.0.0.1:50056"
    fitting_address: str = "127.0.0.1:50057"

    max_upload_bytes: PositiveInt = 50_000_000  # of a photo or a motion clip
    max_mesh_bytes: PositiveInt = 1_000_000_000  # of a scan or an outfit
    upload_lifetime_s: PositiveFloat = 3600
    concurrent_jobs: PositiveInt = 1
    stage_timeout_s: PositiveFloat = 1800  # long, because a first call may download models
    stage_patience_s: PositiveFloat = 60  # how long a job waits for a stage that cannot be reached

    @field_validator(
        "home",
        "cache",
        "parser_weights",
        "layering_weights",
        "lpips",
        "compact_cloth_diffusion",
        "compact_human_diffusion",
        "smplh_model",
        "sam_checkpoint",
    )
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    def address_of(self, service: str) -> str:
        return str(getattr(self, f"{service}_address"))
