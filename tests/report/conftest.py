import pytest

import invsim
from tests.report.scenarios import build_special_text_settings


@pytest.fixture(scope="session")
def result():
    return invsim.run(**build_special_text_settings())


@pytest.fixture(scope="session")
def output_directory(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("report"), ledger=True)
