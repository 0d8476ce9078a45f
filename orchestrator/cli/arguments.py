"""Reads a command line as kubectl does, and rewrites it for Typer: flags before the verb, `--wait=false`, `-o=name`."""

from collections.abc import Iterator
from itertools import islice

from typer.core import TyperCommand, TyperGroup, TyperOption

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
    "--request-timeout": "requests time out and are retried by themselves. Use --timeout to limit the whole run",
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

Command = TyperCommand | TyperGroup


def options_of(command: Command) -> dict[str, TyperOption]:
    options = (each for each in command.params if isinstance(each, TyperOption))
    return {name: option for option in options for name in (*option.opts, *option.secondary_opts)}


def takes_value(root: TyperGroup, word: str) -> bool:
    """Whether the next word is this one's value. A flag that some command knows counts, as the verb may come later."""
    if word in _BARE or not word.startswith("-") or "=" in word:
        return False
    known = {name: option for command in _commands(root) for name, option in options_of(command).items()}
    # In a run of short flags, such as -Rf, the first that takes a value takes the rest.
    names = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
    valued = [n for n in names if n == "--grace-period" or (n in known and not known[n].is_flag)]
    return bool(valued) and names.index(valued[0]) == len(names) - 1


def split_verb(root: TyperGroup, words: list[str]) -> tuple[Command, list[str], list[str]]:
    """Return the command, the words that name it, and the others."""
    command: Command = root
    verbs, others, rest = [], [], iter(words)
    while isinstance(command, TyperGroup) and (word := next(rest, None)) is not None:
        if isinstance(found := command.commands.get(word), TyperCommand | TyperGroup):
            command = found
            verbs.append(word)
        elif word.startswith("-") and word != "--":
            others += [word, *islice(rest, takes_value(root, word))]
        else:
            return command, [*verbs, word], [*others, *rest]
    return command, verbs, [*others, *rest]


def normalise(root: TyperGroup, words: list[str]) -> list[str]:
    """Raises Stop for a flag of kubectl's that Unwind refuses."""
    command, result, others = split_verb(root, words)
    options, rest = options_of(command), iter(others)
    for word in rest:
        if word == "--":
            return [*result, word, *rest]
        name, equals, value = word.partition("=")
        following = list(islice(rest, takes_value(root, word)))
        option = options.get(name)
        # A short flag's value may be joined to it, as in -v6.
        if option is None and (name := name if name.startswith("--") else name[:2]) in REFUSED:
            if (value or "".join(following) or _BARE.get(name)) not in _HARMLESS.get(name, ()):
                raise Stop(Exit.USAGE, f"{name} is not supported: {REFUSED[name]}")
        elif option and option.is_flag and equals:
            if value.lower() not in _BOOLEANS:
                raise Stop(Exit.USAGE, f"{name} is true or false, not {value!r}")
            result = [earlier for earlier in result if earlier not in option.opts]
            result += [name] if _BOOLEANS[value.lower()] else option.secondary_opts[:1]
        elif option and equals:
            result += [name, value]
        else:
            result += [word, _BARE[word]] if option and word in _BARE else [word, *following]
    return result


def _commands(command: Command) -> Iterator[Command]:
    yield command
    for child in command.commands.values() if isinstance(command, TyperGroup) else ():
        assert isinstance(child, TyperCommand | TyperGroup)
        yield from _commands(child)
