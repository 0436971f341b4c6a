"""What a user can set. Flags override `NQTM_*` environment variables, which override `nqtm.toml`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import tomlkit
from croniter import croniter
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError
from tomlkit.exceptions import TOMLKitError

from nqtm.errors import InputError
from nqtm.files import check_format, replacing

FORMAT = 1

# What decides the topics. With the reference, these are the settings that a run saves for the runs after it.
MODEL_SETTINGS = ("topics", "preset", "seed", "min_df", "stop_words", "language", "embedding_model", "window_days")


class Settings(BaseSettings):
    """A workspace's settings. Each description completes the sentence "It must be ..."."""

    model_config = SettingsConfigDict(env_prefix="NQTM_", env_ignore_empty=True, frozen=True)

    topics: Annotated[int, Field(ge=2)] | Literal["auto"] = Field(
        "auto", description="a whole number of at least 2, or auto"
    )
    preset: Literal["default", "semantic", "paper", "qtm", "vq-vae"] = Field(
        "default", description="default, semantic, paper, qtm or vq-vae"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="a whole number from 0 to 4294967295")
    min_df: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        "auto", description="a whole number of at least 1, or auto"
    )
    stop_words: Annotated[tuple[str, ...], NoDecode] = Field((), description="a list of words")
    language: str = Field("auto", description="language codes such as en or de,fr, or auto")
    embedding_model: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2", description="a sentence-embedding model's name or folder"
    )
    window_days: int = Field(0, ge=0, le=100_000, description="a number of days, or 0 for all headlines")
    reference: str = Field("", description="the path of a corpus or an index, or none for the training texts")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N")
    sources: tuple[str, ...] = Field((), description="a list of files, folders, globs and URLs")
    experiment: str = Field("nqtm", min_length=1, description="a name")
    model_name: str = Field("nqtm", pattern=r"^[\w.-]+$", description="a name of letters, digits, '.', '_' and '-'")
    poll: str = Field("*/15 * * * *", description="a cron expression such as '*/15 * * * *', or off")
    retrain: str = Field("0 6 * * *", description="a cron expression such as '0 6 * * *', or off")
    gc: str = Field("30 5 * * *", description="a cron expression such as '30 5 * * *', or off")
    timezone: str = Field("UTC", description="a time zone such as Europe/Berlin")
    min_headlines: int = Field(500, ge=0, description="a whole number of at least 0")
    min_new: int = Field(100, ge=0, description="a whole number of at least 0")
    keep_versions: int = Field(30, ge=1, description="a whole number of at least 1")
    keep_days: int = Field(30, ge=0, description="a whole number of at least 0")
    training_pool: str = Field("", pattern=r"^[\w.-]*$", description="a work pool's name, or empty for the usual one")
    deployment_suffix: str = Field("", pattern=r"^[\w.-]*$", description="a name of letters, digits, '.', '_' and '-'")
    webhook: SecretStr = Field(SecretStr(""), description="an http or https URL, or empty for none")

    @field_validator("stop_words", mode="before")
    @classmethod
    def _split_words(cls, value: Any) -> Any:
        return sorted(set(re.findall(r"[^\s,;]+", value))) if isinstance(value, str) else value

    @field_validator("reference")
    @classmethod
    def _anchor(cls, value: str) -> str:
        """A scheduled run starts in another folder."""
        if value in ("", "none"):
            return ""
        return value if "://" in value else str(Path(value).expanduser().resolve())

    @field_validator("embedding_model")
    @classmethod
    def _anchor_folder(cls, value: str) -> str:
        return str(Path(value).resolve()) if value and os.path.isdir(value) else value  # noqa: PTH112 (it never raises)

    @field_validator("poll", "retrain", "gc")
    @classmethod
    def _check_cron(cls, value: str) -> str:
        if value != "off":
            croniter(value).get_next()  # It also fails for a day that never comes, such as 30 February.
        return value

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, value: str) -> str:
        try:
            ZoneInfo(value)
        except (KeyError, OSError) as error:
            raise ValueError("not a time zone") from error
        return value

    @field_validator("webhook")
    @classmethod
    def _check_url(cls, value: SecretStr) -> SecretStr:
        if not re.fullmatch(r"(https?://\S+)?", value.get_secret_value()):
            raise ValueError("not a URL")
        return value


def read_settings(path: Path, flags: Mapping[str, Any]) -> Settings:
    """The settings in force, given the file at `path` (which need not exist) and the flags that are not None.

    Their `model_fields_set` names those that a flag or a variable set.
    """
    stored = _read_document(path).unwrap()
    stored.pop("format", None)
    try:
        environment = EnvSettingsSource(Settings)()
    except SettingsError:  # No other variable is read as JSON.
        raise InputError('NQTM_SOURCES must be a list in JSON, such as ["news.csv"].') from None
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**{**stored, **environment, **given})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        if name not in Settings.model_fields:
            known = ", ".join(Settings.model_fields)
            raise InputError(f"{path} has the unknown setting {name!r}: the settings are {known}.") from None
        if name in given:
            origin, value = "--" + name.replace("_", "-"), given[name]
        elif name in environment:
            origin, value = f"NQTM_{name.upper()}", environment[name]
        else:
            origin, value = f"{name} in {path}", stored[name]
        shown = "not usable: it" if name in ("webhook", "sources") else f"{value!r}, but"  # A URL may hold a token.
        raise InputError(f"{origin} is {shown} must be {Settings.model_fields[name].description}.") from None
    return Settings.model_construct({*environment, *given}, **dict(settings))


def unsaved_settings(path: Path, settings: Settings) -> dict[str, Any]:
    """The model settings and the reference that were given, and that the file does not have.

    Those that came from the file stay out, for it may have been changed since.
    """
    stored, given = _read_document(path).unwrap(), settings.model_fields_set & {*MODEL_SETTINGS, "reference"}
    return {
        name: value
        for name, value in settings.model_dump(mode="json", include=given).items()
        if stored.get(name, Settings.model_fields[name].default) not in (value, getattr(settings, name))
    }


def write_settings(path: Path, changes: Mapping[str, Any]) -> None:
    """Set `changes` in the file, and keep the rest of it, comments included."""
    document = _read_document(path)
    document.update({"format": FORMAT, **changes})
    with replacing(path) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8", newline="")


def _read_document(path: Path) -> tomlkit.TOMLDocument:
    if not path.exists():
        return tomlkit.document()
    try:
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8 ({error}): mend it or delete it.") from None
    found = document.get("format", FORMAT)
    if not isinstance(found, int):
        raise InputError(f"format in {path} is {found!r}: set it back to {FORMAT}.")
    check_format(str(path), found, FORMAT)
    return document
