"""Takes the advice that Unwind prints, and runs its commands in a shell, exactly as printed."""

import os
import re
import shlex
import subprocess
import sys

from orchestrator.sandbox.binaries import binary

# A command ends with its sentence, or at a comma or semicolon that is followed by a space.
_COMMAND = re.compile(r"(?:^|(?<=: )|(?<=run )|(?<=with ))(?:kubectl|unwind) (?:'[^']*'|[^';,\n]|[;,](?! ))*", re.M)


def remedy_for(*reasons):
    """Marks a test as the one that follows the remedies of these blockers or causes."""

    def mark(test):
        test.remedies = set(reasons)
        return test

    return mark


def _paths(causes):
    for cause in causes:
        yield from ([cause, *rest] for rest in list(_paths(cause["causes"])) or [[]])


class Advice:
    """`met` has the reasons that Unwind was seen to give."""

    def __init__(self, unwind, kubeconfig, folder):
        self.met = set()
        self._unwind = unwind
        self._kubeconfig = kubeconfig
        self._programs = folder / "programs"
        self._programs.mkdir()
        (self._programs / "kubectl").symlink_to(binary("kubectl"))
        (self._programs / "unwind").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m orchestrator "$@"\n')
        (self._programs / "unwind").chmod(0o755)

    def blocker(self, reason, *words, **options):
        """Runs `unwind delete`, and returns what it prints for people. It must give this reason."""
        result = self._unwind("delete", *words, "--yes", "-o", "json", expect=None, **options)
        assert reason in [each["reason"] for each in result.json()["blockers"]], result.output
        self.met.add(reason)
        return result.stderr

    def printed(self, reason, sentence, output):
        """Returns the output of a command that names no reason, having found that reason's sentence in it."""
        assert sentence in " ".join(output.split()), output
        self.met.add(reason)
        return output

    def cause(self, reason, *words):
        """Runs `unwind why`, and returns the remedy of the root cause that has this reason, or lies beneath it."""
        answer = self._unwind("why", *words, "-o", "json").json()
        paths = [path for path in _paths(answer["causes"]) if reason in [cause["reason"] for cause in path]]
        assert paths, answer
        self.met |= {cause["reason"] for cause in paths[0]}
        return paths[0][-1]["remedy"]

    def finding(self, reason, *flags):
        findings = self._unwind("doctor", "--older-than=0", "-o", "json", *flags, expect=1).json()["findings"]
        [remedy] = [each["remedy"] for each in findings if each["reason"] == reason]
        self.met.add(reason)
        return remedy

    def follow(self, text, number=0, **options):
        """Runs one of the commands in a remedy. In a whole output, only the remedies are searched."""
        remedies = "\n".join(re.findall(r"^ *-> (.*)", text, re.M)) or text
        commands = _COMMAND.findall(remedies)
        assert commands, f"no command in: {text}"
        return self._run(commands[number], **options)

    def follow_last(self, output, **options):
        """Runs the command with which a refusal, or a run that has stopped, ends."""
        commands = re.findall(r"(?:^ +|again: )(unwind delete .*)", output.replace("\\\n", ""), re.M)
        assert commands, f"no command in: {output}"
        return self._run(commands[-1], **options)

    def _run(self, command, expect=0, editor="false", kubeconfig=None):
        # Nobody is there to answer the question.
        if re.match("unwind (delete|abandon) ", command) and "--yes" not in command:
            command += " --yes"
        env = {
            "PATH": f"{self._programs}{os.pathsep}{os.environ['PATH']}",
            "KUBECONFIG": str(kubeconfig or self._kubeconfig()),
            "KUBE_EDITOR": editor,
        }
        done = subprocess.run(["sh", "-c", command], env=os.environ | env, capture_output=True, text=True, timeout=120)
        assert done.returncode == expect, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr
