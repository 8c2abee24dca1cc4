"""A benchmark's trials have data directories of their own, and use the keys of the one that started them."""

import pytest
from test_credentials import KEY, login

from benchmarking import RIGHT, law, outcomes, spec
from harness import files_holding


@pytest.mark.parametrize("source", ["keyring", "variable"])
def test_trials_get_the_key_and_no_file_does(user, services, provider, source):
    provider.key, provider.respond = KEY, lambda request: RIGHT
    path = spec(user, {"law": law(user)}, config={"provider": "scripted"})
    if source == "keyring":
        services.bus()
        services.keyring()
        user.use(provider)
        login(user)
    else:
        user.use(provider, "--auth-env", "LAB_KEY")
        assert user("benchmark", path, "--prepare-only", status=1)["checks"][1]["code"] == "CREDENTIAL_NOT_FOUND"
        assert user("benchmark", path, status=1)["failure"]["code"] == "CREDENTIAL_NOT_FOUND"
    report = user("benchmark", path, env={"LAB_KEY": KEY} if source == "variable" else {})
    assert (outcomes(report), [request.key for request in provider.requests]) == (["success"], [KEY])
    assert files_holding(user.folder, KEY) == files_holding(user.data, KEY) == []
