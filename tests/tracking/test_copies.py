"""Versions that MLflow's "Promote model" made, here of those that release 0.1.0 wrote."""

import mlflow

from nqtm.tracking.registry import open_registry
from nqtm.workspace import Workspace


def test_a_copy_is_listed_as_one_and_can_be_the_champion(released):
    home = Workspace(released.workspace)
    with open_registry(home, home.settings()) as registry:
        client = registry.connection.client
        client.copy_model_version("models:/nqtm/1", "nqtm")
        first, second, copy = released.versions()
        assert first.verdict.startswith("Promoted") and second.champion
        assert (copy.verdict, copy.copy_of, copy.metrics) == ("A copy of version 1.", "version 1", first.metrics)
        stored = client.get_model_version("nqtm", "3")
        assert stored.description == stored.tags["nqtm.verdict"] == copy.verdict

        # Registering its original again takes the copy for no twin.
        assert registry.add_again(registry.get(1)).number == 1 and registry.find(3)
        released.promote(3)
        topic = released.topics()[1]
        released.name(topic.id, "Mine")
        assert mlflow.pyfunc.load_model("models:/nqtm@champion").predict(topic.examples[:1])["name"][0] == "Mine"
        assert client.get_model_version("nqtm", "3").description == "Promoted by hand.\n\nA copy of version 1."
    assert released.status().ok
