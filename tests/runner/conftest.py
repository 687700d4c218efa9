import pytest
from support.attempts import in_pods


@pytest.fixture(params=["local", pytest.param("pods", marks=[pytest.mark.cluster, pytest.mark.slow])])
def where(request):
    """The settings for each kind of sandbox."""
    return in_pods() if request.param == "pods" else {}
