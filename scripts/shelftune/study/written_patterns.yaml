# Regular expressions for reading and checking a teacher's replies. Letter case is ignored, and so
# is white space. Replies are cached as they came, so an edit here costs the teacher nothing.
question_label: >-
  Q | Question | F | Frage | P | Pregunta | Pergunta | D | Domanda | Vraag | В | Вопрос | 问题? | 問題? | 質問
  | 질문 | प्रश्न | سؤال | السؤال | س
answer_label: >-
  A | Answer | Antwort | R | Réponse | Respuesta | Resposta | Risposta | Antwoord | О | Ответ | 答案? | 回答
  | 답변? | उत्तर | جواب | الجواب | الإجابة | ج
# A line that speaks to the person who asked, or only decorates the reply.
chatter: >-
  ^\W* ( (sure|certainly|of\ course|okay)\W*$ | (sure|certainly|of\ course|okay)?\W* here(\ is|\ are|'s)\b.*:\W*$
  | let\ me\ know | i\ hope | (these|each\ of\ these|the\ above)\ (questions|versions|restatements) | note:\ (i|the\ passage)\b )
  | ^\s*[-*_=]{3,}\s*$ | ^topic:
# A mention of the page that can be cut out, which leaves a good sentence.
aside: >-
  ,?\ ?\b (according\ to | based\ on | (as\ )?(mentioned|described|stated|discussed|given|listed)\ in | in)
  \ th(e|is)\ (given\ )?(passage|sentence|text|excerpt) (,|(?=[.?])|(?=\ (that|is|was|are|were)\b))
  | ^th(e|is)\ (passage|sentence|text)\ (also\ )?(says|states|mentions|notes|explains|indicates)\ that\b
page_talk: >-
  \b( th(e|is)\ (given\ )?(passage|sentence|paragraph|excerpt) | th(e|is)\ (text|author|writer)(?!\ of) | this\ (part|code|function)
  | (is|are|was|were|not)\ (explicitly\ )?(mentioned|specified) | not\ (explicitly\ )?(stated|provided)\ in
  | (im|laut|dem)\ (text|abschnitt) | (le|ce|du)\ (passage|texte) | (el|del)\ (pasaje|texto) )\b | 文中 | 本文 | 这段
# In a question that names nothing, each of these stands for something unsaid.
unsaid: >-
  \b(he|she|him|his|her)\b | ^(\w+\ ){1,3}(it|its|they|their|them)\b (?!.*\b(to|that|when|if)\b)
  | \bthe\ (council|church|synod|war|battle|treaty|agreement|act|law|event|incident|meeting|conference|committee
  |assembly|organi[sz]ation|group|party|king|queen|emperor|president|city|town|country|region|empire|kingdom
  |community|movement|project|study|book|chapter|example|figure|table)\b (?!\ (of|that|which|who|for)\b)
# These do so in any question.
pointing: >-
  ^[^,;]*? (?<!\ and) \ (this|these|those(?!\ (who\w*|that|which|of|with\w*|in)\b)|that\ (time|period|year|event))\b
  | ^(wh\w+|how)(\ \w+){0,3}\ (is|are|was|were|do|does|did|has|have|had)\ (he|she|they|it\ \w+ed(?!.*\bthat\b))\b
negation: >-
  \b( not(?!\ (only|just|until)\b) | no(?![,.]) | never | cannot | neither | nor | none | nothing | nobody
  | nicht(?!\ nur) | kein\w* | nie | niemals | pas | jamais | aucune? | nunca | не | لا | لم | لن | ليس )\b
  | n['’]t\b | नहीं | 没有 | 并不 | 不[会能是]
# Words that deny without a negation. A true restatement may swap one kind for the other.
denial: >-
  \b( without | lack | fail | refus | reject | den[iy] | forb[aio]d | prohibit | bann?(ed|s)?\b | prevent | avoid
  | exclu | except | oppos | ceas | stop | instead | rather | only | free | absen | independent | differ | distinct
  | separat | reluctant | rare | seldom | hardly | few\b | little | disagree | disallow | non | un(?!der|i[toqfv])\w{4}
  | i[mnlr](possib|valid|suffic|correct|complet|depend|legal|relevan|frequen|activ|abil) | \w{3,}less\b | ohne | sans | sin\b )
