"""Removing old versions. Their runs stay, without files, so that the charts of scores and drift keep their past."""

from mlflow.entities import ViewType

from nqtm.tracking import runs
from nqtm.tracking.registry import Registry, Version


def old_versions(registry: Registry, keep: int) -> list[Version]:
    """All but the newest `keep`, those with an alias, the one to roll back to, and those that the last run rests on."""
    last, predecessor = runs.last_run(registry.connection), registry.predecessor()
    needed = {*registry.aliases().values(), predecessor and predecessor.number}
    if last:
        needed |= {last.version, last.provenance.start}
    return [version for version in registry.versions()[:-keep] if version.number not in needed]


def remove_versions(registry: Registry, versions: list[Version]) -> None:
    """The files go last, with those of any version that was deleted before. So a kill leaves no version without."""
    connection = registry.connection
    for version in versions:
        connection.client.delete_model_version(connection.model_name, str(version.number))
    left = {str(version.number) for version in registry.versions()}
    condition = f"tags.`{runs.VERSION}` IS NOT NULL AND tags.`{runs.EMPTIED}` IS NULL"
    for run in runs.search(connection, condition, view=ViewType.ALL):
        # A user may have registered the run's model under another name too.
        if run.data.tags[runs.VERSION] not in left and not connection.client.search_model_versions(
            f"run_id = '{run.info.run_id}'"
        ):
            runs.remove_files(connection, run)
