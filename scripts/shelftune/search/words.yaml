# Left out of a keyword query. In a small library they are rare enough for BM25 to give them weight.
common: >-
  a about all also am an and any are as at be been being but by can could did do does for from had
  has have he her him his how i if in into is it its many me more much my of on or please s she
  should so t tell than that the their them then there these they this those to was we were what
  when where which who whom whose why will with would you your
# A message with only these and common words is not searched.
pleasantries: >-
  hi hello hey thanks thank ok okay yes no bye goodbye good great morning afternoon evening very
  nice cool sure lot got makes sense helpful helps perfect awesome cheers appreciate understood
  really thx lots helped useful excellent brilliant appreciated
  hallo danke bonjour merci hola gracias ciao grazie olá obrigado привет спасибо
# A question with a pointer in it, or that starts with an opener, may be a follow-up.
pointers: he she it they him his her its them their this that these those then there
openers: [and, but, so, also, what about, how about]
# A question with no other terms than these has no subject of its own.
any_subject: >-
  again another confused continue couple date detail details didn don e elaborate else exactly
  example examples few g give go happen happened happens instance just like long next not number
  numbers often one ones other page plain really reason reasons show simple simpler simply some
  source still terms three two understand use used way words work works year years
# A sentence that starts with one of these refers to the sentence before it.
back_references: he she it they his her its their this these that those such there here
# These mark a name as a book's: "in X", "the X slides", "X argues".
before_a_book: [according to, in, from, per]
kinds_of_book: book books text textbook slides deck notes lectures tutorial guide manual handbook paper article essay
reporting: >-
  say says said think thinks thought believe believes argue argues write writes wrote mean means
  claim claims explain explains describe describes discuss discusses mention mentions view views
  opinion compare contrast differ agree disagree
# These join the books of a comparison.
comparing: each both between difference differences vs versus
