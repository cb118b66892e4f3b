from pathlib import Path

import pytest

from invsim.config.input_settings import TABLE_SETTINGS, InputSettings
from invsim.errors import InputError
from invsim.io.readers.dataset import read_dataset


@pytest.fixture
def data_directory():
    return Path(__file__).parent / "files"


@pytest.fixture
def save_tables(tmp_path):
    """Return a function that replaces each table in multi-line text among its settings by a file `<setting>.csv`."""

    def save_tables(**settings):
        for name in settings.keys() & TABLE_SETTINGS:
            if isinstance(content := settings[name], bytes) or (isinstance(content, str) and "\n" in content):
                settings[name] = tmp_path / f"{name}.csv"
                settings[name].write_bytes(content.encode() if isinstance(content, str) else content)
        return settings

    return save_tables


@pytest.fixture
def read_tables(save_tables):
    """Return a function that reads a dataset, from tables in any form that `save_tables` takes."""
    return lambda demand, **settings: read_dataset(InputSettings(**save_tables(demand=demand, **settings)))


@pytest.fixture
def capture_error(read_tables):
    """Return a function like `read_tables` that requires an InputError and returns its message."""

    def capture_error(demand, **settings):
        with pytest.raises(InputError) as error:
            read_tables(demand, **settings)
        return str(error.value)

    return capture_error
