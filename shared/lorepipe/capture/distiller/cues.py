"""The English that marks a decision, or a near miss. None of it names a technology."""


def _any(words: str) -> str:
    return "|".join(word.replace("_", " ") for word in words.split())


PREFACE = _any(
    "also and but so however actually ok okay yes yep yeah no(?=,) well hmm unfortunately note_that "
    "note remember_that remember keep_in_mind_that keep_in_mind important importantly btw fyi oh "
    "please initially originally at_first first(?=,) turns_out it_turns_out_that it_turns_out"
)
POINTERS = _any(
    r"it its it's they they're their them that that's this these those which what there here "
    r"both either neither one each all_of doing_(?:so|that|this|it) such same the_same "
    r"the_(?:former|latter|other|first|second|above) option_\w approach_\w i i'm we you your my"
)
LOOSE_ENDS = _any(
    r"above below earlier the_rest (?:it|them|this|that|these|those)(?=$|_(?:to|in|on|for|here|now))"
)
NOT_ACTIONS = _any(
    r"\w*thing string during existing missing remaining pending following warning padding "
    r"incoming outgoing trailing leading matching failing resulting underlying looking"
)

SESSION = _any(
    r"sandbox(?:ed)? this_(?:environment|session|machine|conversation|turn|task|pr|branch|review) "
    r"my_(?:machine|end|side|environment|tools?|edits?|changes?|earlier|previous|last) let_me "
    r"right_now yet today for_the_moment (?:not|n't)_installed on_path permission_denied "
    r"uncommitted unstaged unpushed stash(?:ed)? rebas(?:e|ed|ing) amend(?:ed|ing)? force-push\w* "
    r"(?:to|not|never|and|'t|i|before)_(?:commit|push|merge|pull)(?:ed|ted|ting|ing)? "
    r"committing pushing (?:re-?)?run(?:ning)?_(?:the_|all_|any_)?(?:full_)?(?:tests?|lint\w*|suite) "
    r"your_(?:answer|response|reply|output|report|review|task) subagents? plan_mode "
    r"(?:any|the)_other_files (?:any|other)_files (?:any|the)_code anything_else "
    r"(?:read|edit|write|bash|grep|search)_tool grep(?:ping)? guessing the_user_(?:wants|asked|said) "
    r"want_me if_you_(?:want|like|prefer) let_me_know i_(?:haven't|couldn't|could_not|did_not_run)"
)
"""About this sitting and its tools, which will be gone when the record is read."""
DOUBT = _any(
    r"maybe perhaps probably possibly i_(?:think|guess|suspect|wonder|believe) not_sure seems? "
    r"my_hunch whether apparently"
)
OLD_BEHAVIOUR = _any(
    r"previously formerly used_to before_(?:this|the)_\w+ without_(?:this|the_fix|it) "
    r"the_(?:old|previous|original)_(?:code|version|logic|behaviou?r) the_bug root_cause no_longer"
)
BUG_HEADINGS = _any(r"problems? bugs? wrong root_cause symptoms? issues? findings? before tests?")
REJECTION_HEADINGS = _any(
    r"rejected ruled_out alternatives_considered considered_alternatives dead_ends "
    r"(?:didn't|did_not)_work"
)

HARM = _any(
    r"br(?:eak|oke)\w* defeat\w* leak\w* los(?:e|es|t|ing) fail\w* crash\w* corrupt\w* deadlock\w* "
    r"hang\w* hung block\w* race\w* racy slow\w* flak\w* flicker\w* hid(?:e|es|ing) mask\w* "
    r"duplicat\w* doubl\w* tripl\w* bloat\w* expos\w* clobber\w* overwrit\w* violat\w* starv\w* "
    r"serializ\w* exceed\w* regress\w* invalidat\w* conflict\w* silently hack\w* heav\w* brittle "
    r"fragile overkill unsafe insecure expensive costly risk\w* worse wrong stale too complicat\w* "
    r"pollut\w* couples? drift\w* wast\w* miss(?:es)? deprecated unmaintained net_negative churn"
)
COST = _any(
    r"requires? means? needs? forces? adds? takes? took costs? pulls?_in introduces? causes?"
)
DENIAL = _any(r"not no never cannot \w+n't only")
BENEFIT = _any(
    r"fix solve avoid prevent help simplify improve catch save eliminate remove let allow "
    r"be_(?:much_|a_bit_)?(?:better|cleaner|simpler|safer|faster|nice|good|fine|useful|more|ideal)"
)

LASTING = _any(
    r"stay remain keep_(?:working|supporting|running) continue_to still_(?:work|run|support|build) "
    r"(?:run|work|build|compile)_(?:on|under|offline|without|with|in) support fit_(?:in|within) "
    r"be_(?:fully_)?(?:backwards?[_-])?compatible be_(?:idempotent|deterministic|under|below) "
    r"(?:finish|complete|respond)_(?:within|in_under) comply"
)
"""What a requirement asks when it outlives the change that first meets it."""
CAPABILITY = _any(
    r"supports? allows? permits? accepts? exposes? provides? offers? guarantees? honou?rs? "
    r"renders? plays? triggers? lets? ships? implements? preserves?"
)
OUTSIDERS = _any(
    r"apis? sdk vendor provider gateway upstream library browsers? platform firmware driver kernel "
    r"proxy runtime compiler framework hardware hosting partner cdn load_balancer third-party"
)

SIGNS = _any(
    r"decided_(?:against|not) ruled_out (?:i|we)_(?:tried|considered|chose|went_with|opted) "
    r"trade-?offs? caveats? downsides? gotchas? limitations? workaround overkill "
    r"(?:won't|wouldn't|would_not|didn't|did_not)_(?:work|help) (?:doesn't|does_not)_support "
    r"must_(?:not|never|stay|remain) (?:don't|do_not|never|can't|cannot)_use "
    r"should(?:n't|_not|_never) revert(?:ed)? go_back_to not_an_option"
)
