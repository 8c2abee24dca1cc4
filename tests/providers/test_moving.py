"""Keys are bound to their data directory, so a move must take them along."""

KEY = "sk-moving-0123456789abcdef"


def test_a_key_in_the_keyring_moves_with_the_data_directory(user, services, provider, tmp_path):
    services.bus()
    services.keyring()
    provider.key = KEY
    user.use(provider)
    user("auth", "login", "scripted", "--api-key-stdin", stdin=KEY)
    user("storage", "move", tmp_path / "moved")
    user.data = tmp_path / "moved"
    assert user("provider", "test", "scripted")["ok"] and services.stored_keys() == 1
