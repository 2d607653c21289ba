"""Lists of common words, which count for little as evidence.

A young repository has too few rulings to show that "mode" is common and a product's name is not.
"""

from lorepipe.english.terms import stem, stem_all

_FILLER = """
a about add after again all also an and another any are as at be because been before being both but
by can could did do does each either for from had has have he her here his how i if in instead into
is it its itself just let may me might more most must my no nor not of on only onto or other our out
over per rather s same shall she should so some such t than that the their them then there these
they this those through to too under until up upon us use via was we were what when where whether
which while who whose why will with within without would you your
"""

_EVERYDAY = """
accept access account action active actual adapter address agent allow alone already always answer
api app append application apply approach argument array ask assert assume async attempt attribute
author auto automatic available avoid await back backend background bad bare base batch behavior
behaviour behind better between big binary bit block body bool boolean bound branch break broad
buffer bug build built bump bundle byte cache call caller cannot cap capture carry case catch change
character check child choose claim class clean clear cli client clone close code collect collection
column command comment commit common compare compile complete component compute condition config
configuration connect connection const constant container content context continue convert copy core
correct count cover create current custom data database date day debug decide decision declare
dedicated def default defer define delete depend dependency deploy derive describe detail detect
diff different dict direct directory disable disk doc document done down drop duplicate during
dynamic early edit else emit empty enable end endpoint engine entire entry enum env environment
error event every everything everywhere exact example except exception exclude execute exist exit
expand expect explicit export expose extend extension external extra extract fail failure fall
fallback false fast feature fetch field file filter final find first fix fixture flag flow fold
folder follow force form format forward four framework free fresh front full function future gate
general generate generic get git give global go good group guard half hand handle handler hard hash
head header helper hide high history hold home hook host http id identity ignore immediate implement
import include increase independent index infer info init initial inline input insert inside install
instance int integration interface internal introduce issue item job join js json keep key kind know
label language large last late later latest layer leave left length less level lib library like
limit line link list literal live load local lock log logic long look lookup loop low main make
manage manager manual many map mark marker match max mean measure memory merge message metadata
method migrate min miss mode model modify module move much multiple name narrow native need nest
network never new next node non none normal note nothing now null number object off offer old once
one open operation option order original os output outside override own package page pair parallel
parameter parent parse parser part partial pass patch path pattern permission pick pin pipeline
place plain plan platform plugin point policy pool port post prefix present preserve print private
probe process produce product profile project prompt proper property protocol provide provider
public publish pull push put query queue raise random range rate raw re reach read reader real
reason rebuild record reduce ref reference refuse regex register reject release rely remote remove
rename render replace repo report repository request require reset resolve resource response rest
restore result retry return reuse revert review rewrite right root route row rule run runner runtime
safe save scan schema scope script search second section see select self send separate server
service session set setup shape share shell ship short show side sign signal silent simple since
single site size skip slow small sort source space spec special specific split stack stage stale
standard start state static status stay step still stop storage store str stream strict string strip
structure style success suite support surface switch sync system table tag take target task template
temporary test text thing third thread three threshold throw time timeout token tool top total touch
track transaction treat tree trigger true trust try ts turn two type union unit unknown update
upgrade url user util valid validate value variable verify version view wait walk want warn watch
way web well whole wide widen window word work worker workflow wrap wrapper write writer wrong yet
zero
"""

FILLER = stem_all(_FILLER)
"""Function words, which are never evidence."""
EVERYDAY = stem_all(_EVERYDAY)
"""Words that every programmer uses, which are weak evidence."""

_CONSTRUCTS = """
argument attribute class cli column env environment field flag function helper keyword method option
parameter property setting switch variable
"""
CONSTRUCTS = stem_all(_CONSTRUCTS)
"""What prose calls a piece of code. The code itself does not say it."""

_ALIKE = """
keep leave retain preserve stay; only just alone solely; new fresh; all every each; whole entire;
separate standalone dedicated; single one; fetch download; doc document documentation;
directory dir folder; config configuration; environment env; repository repo; id identifier;
dependency dep; database db; argument arg; parameter param; flag option; require mandatory;
widen broaden; raise increase bump; reduce lower shorten; check validate verify; run execute;
print show display; copy duplicate mirror; automatic automatically auto; manual manually hand;
merge fold combine; now today; mark tag label; count number; edit modify change
"""
_GROUPS = [tuple(map(stem, group.split())) for group in _ALIKE.split(";")]
SYNONYMS = {term: group for group in _GROUPS for term in group}
"""Everyday words that programmers use for one another. Each group holds the term itself."""
