"""The words for each kind of slip: a title that all who made it share, and a sentence for the student.

A sentence says what to look at. It never gives the mended code.
"""

# ruff: noqa: E501

_TABLE = """
absolute | a sign that should not count | Something here can be negative, where only its size should count.
accumulates | added in place of assigned | It builds on the old value, where the old value should be replaced.
alias | two names for one value | This makes no copy, so a change through one name shows through the other.
arguments | an argument too many or too few | A call here has an argument too many or too few.
axis | the wrong axis | Check which axis of the array this works along.
backwards | an assignment the wrong way round | An assignment changes the name on its left. Check which one should change.
boundary | the equal case of a comparison | Check what should happen when the two sides are equal.
brackets | brackets or precedence | The operations happen in another order than you meant. Check the brackets.
branch order | tests in the wrong order | This test comes first, and takes cases that a later branch should get.
branches | branches that overlap or exclude | Check whether this should run when the branch above it has run.
broadcast | arrays lined up the wrong way | Two arrays are lined up along the wrong axes. Print their shapes.
call | round or square brackets | Round brackets call a function, and square ones pick an entry. Check what you have here.
caret | ^ in place of ** | In Python, ^ is not a power.
changed in loop | a list changed in its own loop | The loop goes through something that it changes, so it misses items.
class attribute | a value shared by all objects | This value belongs to the class, so all its objects share it.
compared | == in place of = | This compares two values and drops the result. It assigns nothing.
comparison | the wrong comparison | A comparison here does not test what you meant.
complement | a value in place of its complement | A value here is used where its complement is needed.
condition | the wrong condition | The condition here picks the wrong cases.
container | the wrong type of value | A value here is not of the type that is needed.
discarded | a result that is dropped | This works out a new value, and does not keep it.
division | / or // | Check whether this division should keep its fraction.
early return | a return inside the loop | This returns before the loop has seen everything.
emptiness | a test that misses some empty inputs | An empty list, tuple and string are not equal to one another.
extra call | a call that does not belong | A function is applied here that should not be.
extra factor | a factor that does not belong | Something here is multiplied or divided once too often.
extra statement | a step that does not belong | This step undoes or spoils what was right before it.
extra term | a term that does not belong | Something is added or subtracted here that should not be.
extreme | the best so far is lost | This replaces the old value even when the old one should stay.
factor | a missing factor | Something here should be multiplied or divided by one more factor.
falls off | no return on some inputs | On some inputs the function gets past this without returning anything.
falsy | zero taken for nothing | Zero and empty values count as false too, and not only None.
fixed value | a fixed value in place of a variable | A value is written out here that should depend on the input.
function | the wrong function | A function here is not the one that is needed, though it is like it.
global | a global in place of an argument | This reads a variable from outside the function, and not the function's own.
half a test | and/or with half a comparison | Each side of an `and` or an `or` must be a whole test of its own.
identity | is in place of == | `is` asks whether two things are the same object, and not whether they are equal.
in place | a change in place | This changes the value in place, so everything else that holds it sees the change.
index | the wrong index | An index here picks the wrong entry.
inside branch | a line indented too far | This runs in one branch only. Check its indentation.
inside loop | a line inside the wrong loop | This runs on every pass of a loop, which is too often. Check where it belongs.
integers | an array of integers | An array here holds integers, so it drops the fractions that are put into it.
inverse | a value upside down | A value here is used where its reciprocal is needed.
item for position | items in place of positions | Check whether the loop gives you the items, their positions, or both.
last group | the last group is left out | When the loop ends, what it was still gathering has not been used.
leaves loop | a loop that is left too soon | This skips work that the loop still has to do.
line break | a formula broken over two lines | Python takes this line for a statement of its own, and drops its value.
local | a variable in place of an attribute | This sets a local variable, which is gone when the method returns.
logic | and or or | Check whether both tests must hold, or only one.
missing call | a missing step | A value here needs one more step before it is used.
missing key | a key that is not there yet | The first time that a key comes up, the dict does not have it yet.
missing times | a missing * | A number or array is called like a function. Python does not multiply things that stand side by side.
negative index | an index that goes below 0 | An index here can be negative, and Python then counts from the other end.
nesting | an item or a list of items | Check whether this should be one item, or a list of them.
never reset | a value that is never reset | This is set only once, so each pass of the loop starts from what the last one left.
never updated | a variable that is never updated | A variable that the loop relies on never changes. An update is missing near here.
no return | nothing is returned | The result is worked out, but it is not returned.
no such entry | an entry that is not there yet | Assigning to a position does not make a list longer.
not called | a method that is not called | This names a function or method, but does not call it.
not iterable | a loop over a number | A loop needs something to go through, and this is a single number.
number | the wrong number | A number written here is not the right one.
off by one | off by one | A value here is one too large or one too small.
old value | a value overwritten too soon | This overwrites a value that the next line still needs.
once | once in place of repeatedly | This happens at most once, where it may be needed several times.
one list | one list repeated | Repeating a list with * gives the same inner list many times, and no copies.
one number | a function of one number, on an array | A function here is made for single numbers, and is given an array. NumPy has its own.
one way | one direction only | This deals with a pair in one direction, and the other is needed too.
operator | the wrong operator | An operator here is not the one that is needed.
option | a function's option | A function here needs other options. Look up what it does by default.
order | things in the wrong order | Two things here are in the wrong order.
outside branch | a line not indented enough | This runs whether or not the test above it holds. Check its indentation.
outside loop | a line outside its loop | This runs only after the loop has ended, and not on each pass.
overwritten | a value that is overwritten | This replaces what the variable held, which is still needed.
overwritten in loop | overwritten in a loop | Each pass of the loop replaces what the earlier ones found.
pair | a pair used as one value | A value here is a pair, and it is used as if it were one of its parts.
part for whole | one entry in place of the whole | This picks out a part, where the whole is needed.
position for item | a position in place of an item | A position and the item at that position are mixed up here.
power | the wrong power | Something here is not raised to the right power.
printed | printed in place of returned | Printing shows a value, but does not hand it back to the caller.
product | the wrong kind of product | Check whether this should multiply entry by entry, or as matrices.
range | a range with the wrong ends | Check the first and the last value that this range gives.
reduction | a missing sum or mean | An array is used here where its entries should first be combined.
remembers | a value kept between calls | This value is made only once, so each call starts with what the last one left in it.
reset | a value reset in a loop | This starts afresh on every pass of the loop, and loses what was found.
return order | the returned values are in the wrong order | Check the order in which the values are to be returned.
returned | the wrong things are returned | Check what the function is asked to return.
returns none | a method that returns None | A method here changes its object in place, and gives back None.
reversed | the reverse order | The items here are in the opposite order to the one that is needed.
root | a missing square root | A value here is the square of the one that is needed.
rounding | a result that is not rounded | Check to how many decimal places the result should be given.
set order | a set loses the order | A set does not keep its items in order.
shadowed | a function's name used for a variable | You have used this function's name for a variable, so it can no longer be called.
shape | an axis too many or too few | A value here does not have the shape that is needed. Print its shape.
sign | the wrong sign | Something here has the wrong sign.
slice | a slice with the wrong ends | Check the first and the last entry that this should take.
smallest input | the smallest input is not handled | This goes wrong on the smallest input, such as an empty one, which needs its own answer.
spelling | a misspelt name | A name here is not spelt as Python knows it.
stale | a value that goes out of date | A value here is out of date: the loop has since changed what it depends on.
start | the wrong starting value | Check the value that this starts from.
stays in loop | a loop that goes on too long | The loop goes on after this, when it has already found what it needs.
stub | NotImplementedError was left in | This line of the stub is still here, and it stops your answer.
stub without return | NotImplementedError was left in | This line of the stub is still here, in the place of a return.
target | assigned to the wrong variable | The result is put into the wrong variable.
term | a missing term | Something that should be added or subtracted is missing here.
text | the wrong text | A piece of text here is not the one that is needed.
too early | steps in the wrong order | This happens too early: a later line should come first.
too late | steps in the wrong order | This happens too late: an earlier line needs it.
transpose | a transpose | The rows and columns of an array are the wrong way round here. Print the shapes.
truth | True or False | Check whether this should be true or false.
unconditional | a step that needs a test | This always runs, though it should depend on the outcome of an earlier step.
undefined | a name that is not defined | A name here has no value. Check its spelling against your parameters and variables.
unguarded | a test that looks too far | This test looks at an entry before it is sure that there is one.
unsorted | items that are not sorted | The items here are not in the order that the rest of the code relies on.
value | the wrong value | The value here is not the one that is needed.
variable | the wrong variable | One of the variables or entries here is not the one that you need.
whole for part | the whole in place of a part | A whole list or array is used here, where only something about it, or a part of it, is needed.
whole number | a fraction in place of a whole number | A value here should be a whole number.
wraps round | a value that should wrap round | A value here can run past its end, and should then start again.
zero | a 0 that is not handled | A number here can be 0, and this step then goes wrong.
"""

# Slips that change an answer's numbers and not its form, and slips that mostly change its form, or raise.
OF_NUMBERS = frozenset({"absolute", "complement", "factor", "inverse", "power", "root", "sign", "term"})
OF_STRUCTURE = frozenset({
    "arguments", "container", "item for position", "nesting", "no return", "pair", "part for whole",
    "position for item", "returned", "value", "whole for part", "whole number", "wraps round",
})  # fmt: skip
SLIPS = {
    slip: (title, sentence)
    for slip, title, sentence in (row.split(" | ") for row in _TABLE.strip().splitlines())
}
