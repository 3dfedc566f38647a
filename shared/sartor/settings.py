"""Settings of a Sartor process, read from `SARTOR_*` environment variables."""

from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

NO_CLOTH_DIFFUSION = (
    "The `paper` preset needs the full-size ClothDiffusion, which has no public weights: train it with "
    "`sartor train cloth-diffusion --full`, and set SARTOR_CLOTH_DIFFUSION to its folder or its name on the hub."
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SARTOR_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("sartor"))  # the database and blobs
    cache: Path = Field(default_factory=lambda: platformdirs.user_cache_path("sartor"))  # downloaded and derived models
    device: str | None = None  # as torch names it. Without one, CUDA where there is a GPU.
    nvdiffrast: bool = False  # rasterises on CUDA with it, in place of our own kernels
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

    # See docs/production.md.
    database_url: SecretStr | None = None  # postgresql://…
    blob_url: str | None = None  # s3://BUCKET/PREFIX
    tls_certificate: Path | None = None  # these three are this service's identity, as a server and as a client
    tls_key: Path | None = None
    tls_ca: Path | None = None  # the authority that signs every service's certificate, and nothing else
    public_tls_certificate: Path | None = None  # for the public API, in place of the above
    public_tls_key: Path | None = None
    api_keys_file: Path | None = None
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_tenant_claim: str = "sub"
    health_address: str | None = None  # gRPC health alone, without TLS
    metrics_address: str | None = None  # Prometheus's HTTP
    log_level: Literal["INFO", "WARNING", "ERROR"] = "INFO"
    max_unfinished_jobs: PositiveInt = 10_000
    tenant_max_unfinished_jobs: PositiveInt = 2000
    tenant_max_running_jobs: PositiveInt = 100
    drain_s: NonNegativeFloat = 60  # how long work under way may go on after SIGTERM
    sweep_interval_s: PositiveFloat = 60
    train_image: str | None = None  # these three are for `sartor train --on-cluster`
    train_claim: str = "sartor-training"
    train_gpus: NonNegativeInt = 0

    # For clients.
    token: SecretStr | None = None  # an API key or an OIDC token
    server_ca: Path | None = None  # the authority of the server's certificate, where it is not a usual one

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

    @model_validator(mode="after")
    def _whole(self) -> "Settings":
        groups = "tls_certificate tls_key tls_ca", "public_tls_certificate public_tls_key", "oidc_issuer oidc_audience"
        for names in map(str.split, groups):
            if len({bool(getattr(self, name)) for name in names}) > 1:
                raise ValueError(f"{', '.join(f'SARTOR_{name.upper()}' for name in names)} must be set together")
        if self.database_url and not self.database_url.get_secret_value().startswith(("postgres://", "postgresql")):
            raise ValueError("SARTOR_DATABASE_URL must start with postgresql://")
        return self

    @property
    def authenticates(self) -> bool:
        return bool(self.api_keys_file or self.oidc_issuer)

    def address_of(self, service: str) -> str:
        return str(getattr(self, f"{service}_address"))
