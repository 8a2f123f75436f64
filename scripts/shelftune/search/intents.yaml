# How a message asks about a whole chapter or book. Each list holds patterns, matched in any case.
# The first task that matches counts.
tasks:
  books:
    - (which|what|how many) (books|titles)
    - (list|show)( me)?( all)?( of)?( the| your| my)? (books|titles)
    - what(['’]s| is) (on|in) (the|your|my) (shelf|library)
    - (do you have|have you got) any(thing| books?)
  chapters:
    - (which|what|how many) chapters
    - what are (the|its) chapters
    - (list|show)( me)?( all)?( of)?( the| its)? chapters
    - table of contents
  quiz:
    - quiz(zes)?|test (me|my \w+)|flash ?cards|(practice|exam|test|review|study) questions
    - (ask|give) me( \w+){0,3} questions|(\d+|some) questions(?= on| about)
  summary:
    - summar(i[sz]e|y|ies)|sum( \w+)? up|recap|overview|outline|synopsis|tl;?dr|gist|((main|key) )?takeaways?
    - (main|central|key|core|overall|big|basic|most important) (argument|point|idea|thesis|theme|message|claim|lesson|concept|topic|conclusion)s?
    - thesis|(about|argue)(?=\W*$)|what does(?! it mean)(?=.* cover\W*$)
    - zusammen(fassung|fassen)?|fasse|résum(é|er|e|ez)|resumen|resume(?= el)|riassumi
# These ask for a summary only of a chapter, as in "Explain chapter 2".
summary_of_a_chapter: ['explain|describe|tell me|(walk|take) me through|go (over|through)|teach me|review']
# These ask for more of the summary or quiz before, if they are all that is asked.
more: ['more|another|again|continue|go on|shorter|longer|simpler|easier|harder|answers?|why|next (one|question)']
# "1. Gold" and "b) 1844" answer a quiz.
quiz_answer: ['^\W*(\d+|[a-e])([.):]\s|\W*$)']
# How the answer should be written says nothing of its subject.
manner:
  - (in|with|as|using) (\S+ ){0,4}?(words?|sentences?|paragraphs?|points?|bullets?|lines?|terms|english|detail|language|nutshell|list|questions|answers)
  - (for|like|as if) (me|an?|my|i|i['’]m|beginners|students)\b[^,.?]*
  - \d+ (?=\w)|multiple.choice|questions
# What follows one of these is a subject within the chapter.
subject: ['about|regarding|concerning|on|says?|said']
chapter_words: ['ch|chaps?|chapters|lectures|lessons']
titled: ['on|about|called|titled|entitled|named']
# Words that name no subject.
filler: >-
  give make write create provide show want need like get let us now just quick quickly brief briefly
  short detailed whole entire full everything some few happens happen contain contains cover covers
  covered available got know read search access indexed shelf library loaded own s d ll m re ve
  overall basically roughly mainly actually exactly simple simply author writer
  mean meant one ones time too instead ok okay yes no thanks hi hello bitte von des le du de el del
