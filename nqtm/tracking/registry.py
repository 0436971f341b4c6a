"""The versions of the model, and which of them is the champion."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from nqtm.errors import InputError
from nqtm.files import content_hash, mark_used, replacing
from nqtm.topics import lineage
from nqtm.topics.editing import read_edits
from nqtm.tracking.connection import Connection, no_model
from nqtm.tracking.packaging import ARTIFACTS, EDITS, MODEL
from nqtm.tracking.provenance import PREFIX, Provenance
from nqtm.tracking.runs import VERSION, LoggedRun

CHAMPION = "champion"
HELD = "A rollback holds version {} as the champion, until the next `nqtm promote`."
_BY_HAND = "Promoted by hand, with `nqtm promote`. Its run had said:\n\n"

# Tags of the registered model, where they outlast any version.
_CHAMPIONS = PREFIX + "champions"
_HELD = PREFIX + "held"
_NEXT_ID = PREFIX + "next_id"
_REMEMBERED_CHAMPIONS = 400


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    created: datetime
    provenance: Provenance


@dataclass(frozen=True)
class Registry:
    connection: Connection

    def versions(self, model: str | None = None) -> list[Version]:
        """All versions, or those of one trained model, oldest first."""
        query = f"name = '{self._name}'" + (f" AND tags.`{PREFIX}model` = '{model}'" if model else "")
        found = map(_read_version, self.connection.client.search_model_versions(query))
        return sorted(filter(None, found), key=lambda version: version.number)

    def find(self, number: int | None) -> Version | None:
        """A version, unless it never was or has been deleted."""
        if number is None or not 0 < number < 2**31:
            return None
        found = self.connection.client.search_model_versions(f"name = '{self._name}' AND version_number = {number}")
        return _read_version(found[0]) if found else None

    def champion(self) -> Version | None:
        return self.find(self.aliases().get(CHAMPION))

    def aliases(self) -> dict[str, int]:
        registered = self._registered()
        return {alias: int(number) for alias, number in registered.aliases.items()} if registered else {}

    def predecessor(self) -> Version | None:
        """The last champion before this one that is still there."""
        champion = self.aliases().get(CHAMPION)
        earlier = (self.find(number) for number in reversed(self._champions()) if number != champion)
        return next(filter(None, earlier), None)

    def get(self, number: int | None = None) -> Version:
        """The version that a user asked for; by default the champion."""
        if version := self.champion() if number is None else self.find(number):
            return version
        if not self.versions():
            raise no_model(self.connection.workspace)
        if number is None:
            raise InputError("No version is the champion: choose one with `nqtm promote N`.")
        raise InputError(f"{self._name} has no version {number}: `nqtm versions` lists those that it has.")

    def held(self) -> bool:
        """Whether a rollback holds the champion in place."""
        return self._tag(_HELD) == "true"

    def next_id(self) -> int:
        return int(self._tag(_NEXT_ID) or 0)

    def register(self, run: LoggedRun) -> Version:
        """Give a run's model its version, and promote it if the run says so. Every step can be done twice."""
        client, provenance = self.connection.client, run.provenance
        if self._registered() is None:
            client.create_registered_model(self._name, description="Gives a short text its topic, name and confidence.")
        client.set_registered_model_tag(self._name, _NEXT_ID, max(self.next_id(), provenance.next_id))
        if not self.versions(provenance.model):
            client.create_model_version(
                self._name,
                f"models:/{run.logged_model}",
                run.id,
                provenance.tags(),
                description=provenance.verdict,
                model_id=run.logged_model,
            )
        version, *twins = self.versions(provenance.model)
        for twin in twins:  # MLflow's client repeats a request that a dying server carried out but did not answer.
            client.delete_model_version(self._name, str(twin.number))
        if provenance.promote and not self.held():
            self.promote(version)
        client.set_tag(run.id, VERSION, version.number)
        return version

    def promote(self, version: Version) -> None:
        """Make a version the champion, and end the hold of a rollback."""
        earlier = self._champions()
        self._crown(version, earlier if earlier[-1:] == [version.number] else [*earlier, version.number], held=False)
        if not version.provenance.promote:
            client, number = self.connection.client, str(version.number)
            said = (client.get_model_version(self._name, number).description or "").removeprefix(_BY_HAND)
            client.update_model_version(self._name, number, _BY_HAND + said)

    def rollback(self) -> Version:
        """Go back to the champion before this one, and hold it there."""
        champion, version, earlier = self.get(), self.predecessor(), self._champions()
        if version is None:
            raise InputError(
                f"No version was the champion before version {champion.number}: choose one with `nqtm promote`."
            )
        while earlier[-1] != version.number:
            earlier.pop()
        self._crown(version, earlier, held=True)
        return version

    def folder(self, version: Version) -> Path:
        """A local copy of a version's model, which `NQTM.load` and `Predictor.load` open."""
        folder = self.connection.workspace.cache / "versions" / version.provenance.files
        if not folder.is_dir() or content_hash(folder) != folder.name:
            with TemporaryDirectory() as scratch, replacing(folder) as draft:
                fetched = Path(self._artifacts(version).download_artifacts(f"{ARTIFACTS}/{MODEL}", scratch))
                if content_hash(fetched) != folder.name:
                    raise InputError(f"The files of version {version.number} are damaged: promote another version.")
                shutil.move(fetched, draft)
        mark_used(folder)
        return folder

    def lineage(self, version: Version) -> lineage.Lineage:
        """Without fetching the rest of the model."""
        with TemporaryDirectory() as scratch:
            fetched = self._artifacts(version).download_artifacts(f"{ARTIFACTS}/{MODEL}/{lineage.FILE}", scratch)
            return lineage.Lineage.load(Path(fetched).parent)

    def publish_edits(self, version: Version) -> None:
        """Put the user's edits into a version, for whoever loads it from MLflow."""
        with TemporaryDirectory() as scratch, self.connection.workspace.lock("edits"):
            read_edits(self.connection.workspace).save(Path(scratch) / EDITS)
            self._artifacts(version).log_artifact(str(Path(scratch) / EDITS), ARTIFACTS)

    @property
    def _name(self) -> str:
        return self.connection.model_name

    def _crown(self, version: Version, champions: list[int], *, held: bool) -> None:
        client = self.connection.client
        self.folder(version)  # A version that does not load must not become the champion.
        with self.connection.workspace.lock("edits"):
            self.publish_edits(version)
            client.set_registered_model_tag(self._name, _HELD, str(held).lower())
            client.set_registered_model_alias(self._name, CHAMPION, str(version.number))
        client.set_registered_model_tag(self._name, _CHAMPIONS, " ".join(map(str, champions[-_REMEMBERED_CHAMPIONS:])))

    def _champions(self) -> list[int]:
        return [int(number) for number in self._tag(_CHAMPIONS).split()]

    def _tag(self, name: str) -> str:
        registered = self._registered()
        return str(registered.tags.get(name, "")) if registered else ""

    def _registered(self) -> RegisteredModel | None:
        client = self.connection.client
        # A search finds nothing where asking by name would fail, but some stores leave the aliases out of it.
        return (
            client.get_registered_model(self._name)
            if client.search_registered_models(f"name = '{self._name}'")
            else None
        )

    def _artifacts(self, version: Version) -> ArtifactRepository:
        client = self.connection.client
        return get_artifact_repository(client.get_model_version_download_uri(self._name, str(version.number)))


def _read_version(stored: ModelVersion) -> Version | None:
    provenance = Provenance.from_tags(stored.tags, f"Version {stored.version} of {stored.name}")
    created = datetime.fromtimestamp(stored.creation_timestamp / 1000, UTC)
    return Version(int(stored.version), str(stored.run_id), created, provenance) if provenance else None
