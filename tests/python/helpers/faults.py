"""Disturbs the writers at every call. test_faults.py runs it with watched_disk preloaded."""

import errno
import functools
import itertools
import os
import sys
import tempfile
import warnings
from pathlib import Path

import shardsmith as ss
from disk import NOT_MADE, SHORT, Disk
from writers import WRITERS, get, put


def without_litter(state):
    """Leaves out folders, and the hidden files that a later writer clears or ignores."""
    return [
        (path, data)
        for path, data in state
        if not path.endswith("/") and not any(hidden in path for hidden in LITTER)
    ]


LITTER = [".shardsmith-", ".staged-", ".shardsmith/pack-", ".shardsmith/lock"]


class Trial:
    """A writer, with what the disk holds before and after it runs undisturbed."""

    def __init__(self, name):
        self.name, self.folder = name, tempfile.mkdtemp(dir=HOME)
        os.chdir(self.folder)
        put([])
        self.writer = WRITERS[name]()
        self.writer.before()
        self.start, self.old = get(), self.writer.version()
        self.clean = self.run()[0]
        self.end, self.new = without_litter(get()), self.writer.version()
        assert self.new not in (self.old, None)

    def run(self, decide=lambda number, call: 0, again=False):
        """Returns the disk, and the error. A run that fails may be checked and then repeated."""
        put(self.start)
        disk, error = Disk("disk", self.writer.mounts), None
        with disk.watched():
            self.writer.unsynced()
        disk.first = len(disk.calls)
        try:
            with disk.watched(decide):
                self.writer.write()
        except (ss.Error, OSError) as caught:
            error = caught
        if error and again:
            version = self.whole_version()
            with disk.watched():
                disk.repeated = self.finish(version)
        disk.close()
        return disk, error

    def whole_version(self):
        version = self.writer.version()
        if self.writer.by_file:
            for path, data in version.items():
                assert data in (self.old.get(path), self.new.get(path)), f"{path} is neither"
        else:
            assert version in (self.old, self.new), "it is neither the old version nor the new"
        return version

    def finish(self, version):
        """Runs the writer again, as a user would."""
        if self.writer.once and version == self.new:
            return None
        result = self.writer.write() or True
        # An overwrite that had finished cannot know that it is being repeated, so it overwrites.
        if without_litter(get()) != self.end:
            assert (self.name, version, self.writer.version()) == ("overwrite", self.new, self.new)
        return result

    @functools.cache  # noqa: B019
    def recover(self, state):
        """Whether this state has the new version, whether it is final, and the rows resumed."""
        put(state)
        version = self.whole_version()
        is_final = without_litter(state) == self.end
        return version == self.new, is_final, getattr(self.finish(version), "resumed", None)

    def lose_power(self, disk, moments, without=None):
        os.chdir(self.folder)
        for moment in moments:
            calls = disk.calls[disk.first : moment]
            receipts = sum(call.target.endswith(".receipt") for call in calls)
            for state in disk.after_power_loss(moment, without):
                try:
                    is_new, is_final, resumed = self.recover(state)
                    assert is_final or moment < len(disk.calls), "the finished write did not last"
                    assert is_new or resumed != 0 or receipts < 2, "finished tasks did not last"
                except (AssertionError, OSError, ValueError) as error:
                    sizes = {path: len(data) for path, data in state}
                    raise AssertionError(f"{self.name}, after {calls[-3:]}: {sizes}") from error


def fail_each_call(name):
    trial = Trial(name)
    faults = {
        "an I/O error": lambda n, at, call: errno.EIO * (n == at),
        "a full disk": lambda n, at, call: errno.ENOSPC * (n >= at and call.name != "remove"),
        "a disk that turns read-only": lambda n, at, call: NOT_MADE * (n >= at),
        "a short write": lambda n, at, call: SHORT * (n == at),
        "a short write that fills the disk": lambda n, at, call: (
            SHORT if n == at else errno.ENOSPC * (n > at and call.name == "write")
        ),
    }
    for fault, decide in faults.items():
        failures = 0
        for at in itertools.count():
            calls = trial.clean.calls[trial.clean.first :]
            if "short" in fault and at < len(calls) and calls[at].name != "write":
                continue
            disk, error = trial.run(lambda n, call: decide(n, at, call), again=True)  # noqa: B023
            place = f"{name}: {fault} at {disk.calls[disk.first + at :][:1]}: {error!r}"
            if error:
                failures += 1
                assert isinstance(error, OSError), place
                assert any(
                    os.strerror(n) in str(error) for n in (errno.EIO, errno.ENOSPC, NOT_MADE)
                ), place
                assert "disk" in str(error) or name == "write_shards", place
            else:
                assert without_litter(get()) == trial.end, place
            if not error or disk.repeated:
                left = [path for path, _ in get() if ".staged" in path or ".old" in path]
                assert not left or not error or name == "write_shards", (place, left)
                # What the run that succeeded relied on must be on the disk too.
                now = without_litter(get())
                for state in itertools.islice(disk.after_power_loss(len(disk.calls)), 1):
                    assert without_litter(state) == now, place
            if len(disk.calls) - disk.first <= at:
                break
        writes = any(call.name == "write" for call in trial.clean.calls)
        assert (failures == 0) == (fault == "a short write" or ("short" in fault and not writes)), (
            fault
        )
    keeps_the_old_version(trial)


def keeps_the_old_version(trial):
    """After one error, no index is missing either."""
    if trial.writer.by_file and trial.name != "write_shards":
        for at in range(len(trial.clean.calls)):
            trial.run(lambda n, _: errno.EIO * (n == at))  # noqa: B023
            assert trial.whole_version().keys() >= trial.old.keys(), trial.clean.calls[at]


def lose_power_at_each_call():
    runs = [(trial, trial.clean, 1) for trial in map(Trial, WRITERS)]
    # An export that cannot publish its index puts the old files back.
    trial = Trial("megatron")
    last = max(i for i, call in enumerate(trial.clean.calls) if call.name == "rename")
    runs.append((trial, trial.run(lambda n, _: errno.EIO * (n == last))[0], 0))
    runs = [(trial, disk, range(disk.first, len(disk.calls) + end)) for trial, disk, end in runs]
    for trial, disk, moments in runs:
        trial.lose_power(disk, moments)
    print(Trial.recover.cache_info().currsize, "states")

    def is_needed(site):
        try:
            for trial, disk, moments in runs:
                if site in disk.sync_sites():
                    trial.lose_power(disk, reversed(moments), without=site)
        except AssertionError:
            return True
        return False

    sites = {call.site: call for _, disk, _ in runs for call in disk.calls if call.name == "sync"}
    print(len(sites), "syncs")
    needless = [call for site, call in sites.items() if not is_needed(site)]
    assert not needless, f"the test passes without {needless}"


if __name__ == "__main__":
    HOME = Path.cwd()
    warnings.simplefilter("ignore")
    ss.set_threads(1)
    fail_each_call(sys.argv[1]) if sys.argv[1:] else lose_power_at_each_call()
