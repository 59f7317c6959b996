import pytest
from benchmarks.stance import embed

from xbook.config.loading import load_config
from xbook.memory.stance.classifier import teach
from xbook.resources import bundled
from xbook.sources.examples import read_examples


@pytest.fixture(scope="session")
def sample_folder():
    return bundled("include") / "sample"


@pytest.fixture(scope="session")
def sample_config(sample_folder):
    return load_config(sample_folder / "config.yaml")


@pytest.fixture(scope="session")
def bridge_examples(sample_folder, sample_config):
    return read_examples(sample_folder / sample_config.claims[0].examples)


@pytest.fixture(scope="session")
def bridge_classifier(sample_config, bridge_examples):
    return teach(sample_config.claims[0].text, bridge_examples, embed)
