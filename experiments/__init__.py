"""Published studies, rerun on the public interface. Each sub-package is one paper."""

import pkgutil


def names() -> list[str]:
    return [each.name for each in pkgutil.iter_modules(__path__) if each.ispkg]
