"""What every part of the config has in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


def _is_not_the_secret(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("Give the name of an environment variable, such as MY_SECRET, and not the key or URL in it.")
    return name


SecretVariable = Annotated[str, AfterValidator(_is_not_the_secret)]
