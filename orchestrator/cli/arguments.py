"""Reads a command line as kubectl does, and rewrites it for argparse: flags before the verb, `--wait=false`."""

from collections.abc import Iterator
from itertools import islice

from orchestrator.cli.declarations import Command, Parameter
from orchestrator.cli.exits import Exit, Stop

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
# What these flags mean when they are given no value.
_BARE = {"--dry-run": "client", "--cascade": "background"}

_FORCE = "no run cuts a deletion short. See what holds an object with `unwind why TARGET`, or `unwind abandon` it"
_GRACE = "each Pod gets its own terminationGracePeriodSeconds. To hurry one, use `kubectl delete pod NAME --now`"
_CLUSTER = "put it in a kubeconfig with `kubectl config set-cluster`, and use --kubeconfig or --context"
_USER = "put it in a kubeconfig with `kubectl config set-credentials`, and use --kubeconfig or --context"
_OWN = "it only tunes kubectl itself, so leave it out"

# Flags of `kubectl delete` that Unwind refuses, and what to do instead.
REFUSED = {
    "--cascade": "parts always go with their owner, in order. To keep some, use --retain TYPE, as in --retain pods",
    "--force": _FORCE,
    "--raw": "name the object instead, as in: unwind delete -n NAMESPACE TYPE NAME",
    "--user": "use --context with a context that names that user, or --as to impersonate",
    **dict.fromkeys(("--grace-period", "--now"), _GRACE),
    **dict.fromkeys(("-s", "--server", "--certificate-authority", "--tls-server-name"), _CLUSTER),
    **dict.fromkeys(("--insecure-skip-tls-verify", "--disable-compression"), _CLUSTER),
    **dict.fromkeys(("--token", "--username", "--password", "--client-certificate", "--client-key"), _USER),
    **dict.fromkeys(("-v", "--v", "--vmodule"), "use --full to see the whole plan and every step"),
    **dict.fromkeys(("--cache-dir", "--kuberc", "--log-flush-frequency", "--profile", "--profile-output"), _OWN),
    **dict.fromkeys(("--match-server-version", "--warnings-as-errors"), _OWN),
}
# With these values they ask for what Unwind does anyway.
_HARMLESS = {"--cascade": ("background", "foreground", "true"), "--grace-period": ("-1",)}
_HARMLESS |= dict.fromkeys(("--force", "--now"), ("false",))


def takes_value(root: Command, word: str) -> bool:
    """Whether the next word is this one's value. A flag that some command knows counts, as the verb may come later."""
    if word in _BARE or not word.startswith("-") or "=" in word:
        return False
    # In a run of short flags, such as -Rf, the first that takes a value takes the rest.
    names = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
    valued = [name for name in names if _has_value(root, name)]
    return bool(valued) and names.index(valued[0]) == len(names) - 1


def _has_value(root: Command, name: str) -> bool:
    known = (command.options[name] for _, command in root.walk() if name in command.options)
    return name == "--grace-period" or any(not parameter.is_switch for parameter in islice(known, 1))


def split_verb(root: Command, words: list[str]) -> tuple[Command, list[str], list[str]]:
    """Return the command, the words that name it, and the other words. Raises Stop for an unknown command."""
    command = root
    verbs: list[str] = []
    others: list[str] = []
    rest = iter(words)
    while command.subcommands and (word := next(rest, None)) is not None:
        if found := command.subcommand(word):
            command = found
            verbs.append(word)
        elif word.startswith("-") and word != "--":
            others += [word, *islice(rest, takes_value(root, word))]
        else:
            known = ", ".join(each.name for each in command.subcommands)
            raise Stop(Exit.USAGE, f"there is no command {word!r}. The commands are: {known}")
    return command, verbs, [*others, *rest]


def normalise(root: Command, words: list[str]) -> list[str]:
    """Return the command's flags, then `--` and its positional arguments. Raises Stop for a flag that is refused."""
    command, _, others = split_verb(root, words)
    flags: list[str] = []
    positionals: list[str] = []
    rest = iter(others)
    for word in rest:
        if word == "--":
            positionals += rest
        elif word == "-" or not word.startswith("-"):
            positionals.append(word)
        else:
            _add_flag(command, flags, word, _next_value(rest, word) if takes_value(root, word) else None)
    return [*flags, "--", *positionals] if positionals else flags


def _next_value(rest: Iterator[str], flag: str) -> str:
    value = next(rest, None)
    if value is None:
        raise Stop(Exit.USAGE, f"{flag} needs a value")
    return value


def _add_flag(command: Command, flags: list[str], word: str, following: str | None) -> None:
    """Append one flag to `flags` as argparse reads it. `following` is its value, if that was a word of its own."""
    name, equals, joined = word.partition("=")
    value = joined if equals else _BARE.get(word, following)
    parameter = command.options.get(name)
    # A short flag's value may be joined to it, as in -v6.
    kubectl_name = name if name.startswith("--") else name[:2]
    if value == "--":
        raise Stop(Exit.USAGE, f"{name} needs a value")
    if parameter is None and kubectl_name in REFUSED:
        if value not in _HARMLESS.get(kubectl_name, ()):
            raise Stop(Exit.USAGE, f"{kubectl_name} is not supported: {REFUSED[kubectl_name]}")
    elif parameter is None and word[:2] in command.options and following is not None:
        # A run of short flags. Joined, its value may begin with a dash.
        flags += [f"{word}{following}"] if following else [word, following]
    elif parameter is None:
        # A short flag with its value, or an unknown flag for argparse to report.
        flags.append(word)
    elif parameter.is_switch:
        _set_switch(flags, parameter, "true" if value is None else value)
    else:
        flags.append(f"{parameter.flag.names[-1]}={value}")


def _set_switch(flags: list[str], switch: Parameter, value: str) -> None:
    name = switch.flag.names[-1]
    if value.lower() not in _BOOLEANS:
        raise Stop(Exit.USAGE, f"{name} is true or false, not {value!r}")
    flags[:] = [earlier for earlier in flags if earlier != name]
    if _BOOLEANS[value.lower()]:
        flags.append(name)
    elif switch.default is None:
        flags.append(f"--no-{name.removeprefix('--')}")
