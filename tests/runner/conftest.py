import pytest
from support.attempts import in_pods

ON_THE_BED = [pytest.mark.cluster, pytest.mark.slow]


@pytest.fixture(params=["local", pytest.param("docker", marks=ON_THE_BED), pytest.param("pods", marks=ON_THE_BED)])
def where(request):
    """The settings for each kind of sandbox."""
    if request.param == "docker":
        return request.getfixturevalue("docker")
    return in_pods() if request.param == "pods" else {}
