import pytest


@pytest.fixture(scope="session")
def tfc():
    return pytest.importorskip(
        "tensorflow_compression",
        reason="needs the tfc extra; tensorflow-compression has no wheel past Python 3.11 and TensorFlow "
        "2.14, or for Windows",
    )


@pytest.fixture
def tf(tfc):
    import tensorflow

    tensorflow.random.set_seed(0)
    return tensorflow
