import pytest

from evidence import recordings


@pytest.fixture(params=["pybullet", "mujoco"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def real_data():
    if recordings.folder() is None:
        pytest.skip("POLYSENSE_REAL_DATA does not name the folder of real recordings")
    return recordings.folder()
