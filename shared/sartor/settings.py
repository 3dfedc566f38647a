"""Settings of a Sartor process, read from `SARTOR_*` environment variables."""

from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SARTOR_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("sartor"))  # the database and blobs
    cache: Path = Field(default_factory=lambda: platformdirs.user_cache_path("sartor"))  # models and kernels
    device: str = "cpu"  # as torch names it
    parser_weights: Path | None = None  # from `sartor train parser`, in place of the shipped ones
