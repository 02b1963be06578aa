// The dashboard's script. Pages can be read without it; it keeps them live and makes their buttons work.

import { enableActions } from './actions.js';
import { post } from './api.js';
import { enableCharts } from './charts.js';
import { find, localise, messageOf, on, toast } from './dom.js';
import { enableForms } from './forms.js';
import { keepLive } from './live.js';

async function signOut() {
  try {
    await post('sign-out');
    location.assign('sign-in');
  } catch (error) {
    toast(messageOf(error), true);
  }
}

if (document.querySelector('#sign-in')) {
  // A link from another site comes without the cookie. A request from here has it, and is sent on to the page.
  const response = await fetch(location.href);
  if (response.redirected) location.replace(response.url);
} else {
  localise(document);
  enableActions();
  enableCharts();
  enableForms();
  on('click', '#sign-out', signOut);
  // On a phone the menu scrolls sideways.
  const section = find('.top [aria-current]', HTMLElement);
  section.parentElement?.scrollTo(section.offsetLeft - innerWidth / 2, 0);
  await keepLive();
}
