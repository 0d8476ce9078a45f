"""Why an object cannot go. These names are public: JSON plans, Teardown status and metric labels carry them."""

from enum import StrEnum


class Reason(StrEnum):
    DEPENDENT = "OutsideDependent"
    PUT_BACK = "WouldBePutBack"
    CYCLE = "Cycle"
    PROTECTED = "Protected"
    NO_CONSENT = "DataWithoutConsent"
    NEW_DATA = "NewData"
    DELETION_PROTECTION = "DeletionProtection"
    NO_ORPHAN_SWITCH = "NoOrphanSwitch"
    CANNOT_KEEP = "CannotKeep"
    CANNOT_DETACH = "CannotDetach"
    REQUIREMENT = "RequirementNotMet"
    PAUSED = "Paused"
    INVALID_DECLARATION = "InvalidDeclaration"
    INVALID_POLICY = "InvalidPolicy"
    UNREACHABLE = "ClusterUnreachable"
    UNLISTABLE = "CannotList"
    FORBIDDEN = "Forbidden"
    RECREATED = "Recreated"
    NOT_SETTLED = "ChangeNotApplied"
    DENIED = "Denied"
    OUTSIDE = "OutsideNamespace"
    NOT_TERMINATING = "NotTerminating"
    CONTROLLER_RUNS = "ControllerMayRun"
    KUBERNETES_FINALIZER = "KubernetesFinalizer"
    HOOK = "HookRefused"
    HOOK_FAILED = "HookFailed"
    PLAN_CHANGED = "PlanChanged"
    NOT_SAVED = "BackupFailed"


# These can clear by themselves, so a run that has begun waits instead of giving up.
PASSING = frozenset(
    {Reason.DEPENDENT, Reason.REQUIREMENT, Reason.PAUSED, Reason.UNREACHABLE, Reason.UNLISTABLE, Reason.DENIED}
)
