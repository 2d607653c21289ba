"""The English that marks a decision, or a near miss. None of it names a technology."""


def _any(words: str) -> str:
    return "|".join(word.replace("_", " ") for word in words.split())


PREFACE = _any(
    "also and but so however actually ok okay yes yep yeah no(?=,) well hmm unfortunately "
    "note_that note remember_that remember keep_in_mind_that keep_in_mind important importantly "
    "btw fyi oh please initially originally at_first first(?=,) turns_out it_turns_out_that "
    "it_turns_out"
)
POINTERS = _any(
    "it its it's they they're their them that that's this these those which what there here "
    "both either neither one each all_of doing_(?:so|that|this|it) such same the_same "
    r"the_(?:former|latter|other|first|second|above) option_\w approach_\w i i'm we you your my"
)
LOOSE_ENDS = _any(
    r"(?:above|below)(?=$) earlier the_rest \w+ing_(?:it|its|them|one|that) "
    "(?:it|them|this|that|these|those)(?=$|_(?:to|in|on|for|here|now))"
)
NOT_ACTIONS = _any(
    r"\w*thing string during existing missing remaining pending following warning padding "
    "incoming outgoing trailing leading matching failing resulting underlying looking"
)

SESSION = _any(
    "sandbox(?:ed)? "
    "this_(?:environment|session|machine|conversation|turn|task|pr|branch|review) "
    "my_(?:machine|end|side|environment|tools?|edits?|changes?|earlier|previous|last) let_me "
    "right_now yet today for_the_moment (?:not|n't)_installed on_path permission_denied "
    "uncommitted unstaged unpushed stash(?:ed)? rebas(?:e|ed|ing) amend(?:ed|ing)? "
    r"force-push\w* "
    "(?:to|not|never|and|'t|i|before)_(?:commit|push|merge|pull)(?:ed|ted|ting|ing)? committing "
    r"pushing (?:re-?)?run(?:ning)?_(?:the_|all_|any_)?(?:full_)?(?:tests?|lint\w*|suite) "
    "your_(?:answer|response|reply|summary|output|report|review|task) subagents? plan_mode "
    "(?:any|the)_other_files (?:any|other)_files (?:any|the)_code anything_else "
    "(?:read|edit|write|bash|grep|search)_tool grep(?:ping)? guessing "
    "the_user_(?:wants|asked|said) want_me if_you_(?:want|like|prefer) let_me_know "
    "i_(?:haven't|couldn't|could_not|did_not_run) (?:the|your)_(?:browser|web|fetch|task)_tool "
    r"(?:not|\w+n't)_(?:been_)?(?:tested|verified|authenticated|logged_in|running) untested "
    r"(?:was|were)(?:_not|n't)_run unrelated out_of_scope on_line_\d+ "
    "(?:change|touch|modify)_the_tests? changelog_entry until_you you(?:'ll|_will)_have_to "
    "i_(?:don't|do_not)_have (?:not|n't)_reproduce"
)
"""About this sitting and its tools, which will be gone when the record is read."""
ERRANDS = _any(
    "run open read fetch install find check verify reproduc access look search view list locat "
    "push pull commit build test connect start launch edit apply get see fix delet creat load "
    "call log"
)
"""What an agent tries just to get on with its work. A final e is left off."""
DESIGNS = _any(
    "us add mak stor cach keep kept put mov switch split retry poll bump rais lower increas "
    "decreas reduc extend widen wrap inlin extract merg shar reus rely depend introduc replac "
    "rewrit refactor disabl enabl pin vendor fork patch mock stub hard-?cod embed bundl batch "
    "buffer stream queu lock hold index expos regist(?:er)? subclass overrid duplicat copy "
    "chang renam remov drop skip ignor catch swallow allow upgrad downgrad migrat generat comput "
    "precomput normali[sz] denormali[sz] memoi[sz] debounc throttl paralleli[sz] treat leav "
    "do go gat guard filter sort shard compress encrypt hash spawn set defer pool support "
    "implement handl mark requir forc turn convert return rout track persist"
)
"""What a designer does to code, unlike what a user does with it. A final e is left off."""
SYMPTOMS = _any(
    r"any_?more still_(?:fails|crashes|hangs|breaks|doesn't) the_same_(?:\w+_)?(?:error|failure) "
    r"failed_with_(?:\S+_){0,4}\w*(?:error|exception) since_(?:the_last|last|yesterday) "
    r"(?:doesn't|does_not)_(?:\S+_){1,4}(?:correctly|properly)"
)
DOUBT = _any(
    "maybe perhaps probably possibly i_(?:think|guess|suspect|wonder|believe) not_sure seems? "
    "my_hunch whether apparently"
)
OLD_BEHAVIOUR = _any(
    r"previously formerly used_to before_(?:this|the)_\w+ without_(?:this|the_fix|it) "
    "the_(?:old|previous|original)_(?:code|version|logic|behaviou?r) the_bug root_cause "
    "no_longer"
)
BUG_HEADINGS = _any(r"problems? bugs? wrong root_cause symptoms? issues? findings? before tests?")
REJECTION_HEADINGS = _any(
    "rejected(?:_alternatives|_approaches|_options)? ruled[_-]out "
    "alternatives_(?:considered|rejected) considered_alternatives dead_ends "
    "(?:tried|considered)_and_(?:rejected|dropped) what_(?:didn't|did_not)_work "
    "failed_approaches"
)

HARM = _any(
    r"br(?:eak|oke)\w* defeat\w* leak\w* los(?:e|es|t|ing) fail\w* crash\w* corrupt\w* "
    r"deadlock\w* hang\w* hung block\w* race\w* racy slow\w* flak\w* flicker\w* hid(?:e|es|ing) "
    r"mask\w* duplicat\w* doubl\w* tripl\w* bloat\w* expos\w* clobber\w* overwrit\w* violat\w* "
    r"starv\w* serializ\w* exceed\w* regress\w* invalidat\w* conflict\w* silently hack\w* "
    r"heav\w* brittle fragile overkill unsafe insecure expensive costly risk\w* worse wrong "
    r"stale too complicat\w* pollut\w* couples? drift\w* wast\w* miss(?:es)? deprecated "
    "unmaintained net_negative churn"
)
COST = _any(
    "requires? means? needs? forces? adds? takes? took costs? pulls?_in introduces? causes?"
)
DENIAL = _any(r"not no never cannot \w+n't only")
BENEFIT = _any(
    "fix solve avoid prevent help simplify improve catch save eliminate remove let allow "
    "be_(?:much_|a_bit_)?(?:better|cleaner|simpler|safer|faster|nice|good|fine|useful|more|ideal)"
)

MUST = r"(?:must|has to|have to|needs? to)"
LASTING = _any(
    "keep(?=.{0,300}(?:because|since|still)) stay remain keep_(?:working|supporting|running) "
    "continue_to still_(?:work|run|support|build) "
    "(?:run|work|build|compile)_(?:on|under|offline|without|with|in) support fit_(?:in|within) "
    "be_(?:fully_)?(?:backwards?[_-])?compatible be_(?:idempotent|deterministic|under|below) "
    "(?:finish|complete|respond)_(?:within|in_under) comply"
)
"""What a requirement asks when it outlives the change that first meets it."""
STANDING = _any(
    r"must never always still keep continue compatible offline without idempotent deterministic "
    r"comply exceed [\w`/-]*?\d[\w`/-]*+ (?<=_)(?-i:[A-Z]\w+|i[A-Z]\w+)"
)
"""What tells a standing requirement from a request for a feature."""
CAPABILITY = _any(
    "supports? allows? permits? accepts? exposes? provides? offers? guarantees? honou?rs? "
    "renders? plays? triggers? lets? ships? implements? preserves?"
)
OUTSIDERS = _any(
    "apis? sdk vendor provider gateway upstream library browsers? platform firmware driver "
    "kernel proxy runtime compiler framework hardware hosting partner cdn load_balancer "
    "third-party"
)

SIGNS = _any(
    "decided_(?:against|not) ruled_out (?:i|we)_(?:tried|considered|chose|went_with|opted) "
    "trade-?offs? caveats? downsides? gotchas? limitations? workaround overkill "
    "(?:won't|wouldn't|would_not|didn't|did_not)_(?:work|help) (?:doesn't|does_not)_support "
    "must_(?:not|never|stay|remain) (?:don't|do_not|never|can't|cannot)_use "
    "should(?:n't|_not|_never) revert(?:ed)? go_back_to not_an_option"
)
