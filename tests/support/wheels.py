"""A package index in a folder, with tiny wheels that only claim to be a backend."""

import zipfile

from runners.host import Host, Limits


def wheel(folder, version, name="onnxruntime", size=0, tag="py3-none-any", files=None, needs=()):
    folder.mkdir(parents=True, exist_ok=True)
    path, about = folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}/weight", bytes(size))
        for place, content in (files or {}).items():
            archive.writestr(place, content)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{about}/METADATA", metadata + "".join(f"Requires-Dist: {one}\n" for one in needs))
        archive.writestr(f"{about}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{about}/RECORD", "")
    return path


def publish(index, *versions, name="onnxruntime", **options):
    """Gives the index's address."""
    for version in versions:
        folder = wheel(index / name, version, name, **options).parent
    links = (f'<a href="{path.name}">{path.name}</a>' for path in folder.glob("*.whl"))
    (folder / "index.html").write_text("\n".join(links))
    return index.as_uri()


def host_with_index(folder, monkeypatch, **limits):
    """An empty cache, and `folder/index` as the only index."""
    for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CACHE_DIR", "WHICHOP_BUILDS_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_DEFAULT_INDEX", (folder / "index").as_uri())
    monkeypatch.setenv("PIP_FIND_LINKS", "")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    return Host(folder / "cache", limits=Limits(**limits))
