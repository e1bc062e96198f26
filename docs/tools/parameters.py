"""A Griffe extension that keeps it from guessing at a parameter's default and type."""

import griffe


class AsWritten(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        for section in func.docstring.parsed if func.docstring else []:
            if section.kind is not griffe.DocstringSectionKind.parameters:
                continue
            descriptions = [parameter.description for parameter in section.value]
            for parameter in section.value:
                parameter.value = None  # Griffe takes the first choice; the signature is right
                if descriptions.count(parameter.description) > 1:
                    parameter.annotation = None  # listed together, all got the first one's type
