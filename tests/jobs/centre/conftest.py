import pytest


@pytest.fixture
def centre(tmp_path, settings):
    """Writes centre.toml as an editor does, by replacing it, and the files that it names."""
    folder = tmp_path / "site"
    folder.mkdir()
    settings.CENTRE_FILE = folder / "centre.toml"

    def save(text=None, **files):
        named = {name.replace("_", "."): content for name, content in files.items()}
        for name, content in (named | ({} if text is None else {"centre.toml": text})).items():
            draft = folder / "draft"
            draft.write_bytes(content if isinstance(content, bytes) else content.encode())
            draft.replace(folder / name)

    save.folder = folder
    return save
