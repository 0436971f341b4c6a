"""What a command does before it starts a flow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nqtm.cli.output import give_up

if TYPE_CHECKING:
    from nqtm.sources.options import ReadOptions
    from nqtm.workspace import Workspace


@contextmanager
def ready(
    workspace: "Workspace", sources: Sequence[str], arguments: Mapping[str, Any]
) -> Iterator[tuple[list[str], dict[str, Any], "ReadOptions"]]:
    """Start Prefect, and yield a flow's sources, settings and reading options. Slips are refused before the wait."""
    from dataclasses import fields

    from nqtm.deployments.session import prefect_session
    from nqtm.settings import Settings
    from nqtm.sources.locate import absolute, locate
    from nqtm.sources.options import ReadOptions
    from nqtm.sources.urls import is_web, redact
    from nqtm.sources.word_lists import words_or_file

    given = {name: value for name, value in arguments.items() if name in Settings.model_fields and name != "sources"}
    given["stop_words"] = words_or_file(given.get("stop_words"))
    settings = workspace.settings(**given)
    for source in sources:
        if not is_web(source):
            locate(absolute(source))
    if settings.reference:
        from nqtm.evaluation import reference_fingerprint

        reference_fingerprint(settings.reference)
    if settings.device not in ("auto", "cpu"):
        from nqtm.model.device import resolve_device

        resolve_device(settings.device)

    def meanwhile() -> None:
        """The slow first steps that need no Prefect server, while one starts."""
        from nqtm.tracking.connection import connect

        with connect(workspace, settings, create=True):
            import_module("nqtm.flows.retraining")
            import_module("nqtm.estimator")

    with prefect_session(workspace, meanwhile, give_up):
        from nqtm.flows.tokens import hiding_tokens

        flags = settings.model_dump(mode="json", include={name for name, value in given.items() if value is not None})
        if flags.get("reference"):
            flags["reference"] = redact(settings.reference)
        reading = ReadOptions(**{field.name: arguments.get(field.name) for field in fields(ReadOptions)})
        with hiding_tokens([*sources, settings.reference]):
            yield list(map(redact, sources)), flags, reading
