"""The table of a model's layers, with the law that was found for each parameter."""

from spherenets.io.output import text_table
from spherenets.networks.torch.building import Builder
from spherenets.networks.torch.initial import Drawn, Origin, Unread


def summary(builder: Builder) -> str:
    rows, first = list[tuple[str, ...]](), dict[frozenset[int], str]()
    for prefix, part in builder.module.named_modules(remove_duplicate=False):
        own = {f"{prefix}.{name}".lstrip("."): x for name, x in part.named_parameters(recurse=False)}
        for name, tensor in own.items():
            origin = builder.origins[name]
            law, variance = _in_words(origin, tensor.unique().tolist() if not origin.draws else [])
            if origin.draws and (earlier := first.setdefault(origin.draws, name)) != name:
                law += f", tied to {earlier}"
            rows.append((name, type(part).__name__, " x ".join(map(str, tensor.shape)), law, variance))
        if not own and not any(part.children()):
            rows.append((prefix, type(part).__name__, "", "", ""))
    columns = dict(zip(("name", "layer", "shape", "law", "variance"), map(list, zip(*rows, strict=True)), strict=True))
    mode = "training" if builder.module.training else "evaluation"
    lines = [f"{builder.size:,} parameters, in {mode} mode", "", text_table(columns, left=("name", "layer", "law"))]
    return "\n".join(lines + [f"note: The laws may be incomplete: {builder.irregular}."] * bool(builder.irregular))


def _in_words(origin: Origin, values: list[float]) -> tuple[str, str]:
    if isinstance(origin, Unread):
        if origin.before:
            law, variance = _in_words(origin.before, [])
            return f"{law}, with a part set to 0", variance
        return f"not read: it {origin.reason}", ""
    if isinstance(origin, Drawn):
        law = str(origin.law) if origin.independent else "orthogonal"
        return law + f", mean {origin.mean:.4g}" * (abs(origin.mean) > 1e-15), f"{origin.deviation**2:.4g}"
    return f"all {values[0]:.4g}" if len(values) == 1 else "fixed", "0"
