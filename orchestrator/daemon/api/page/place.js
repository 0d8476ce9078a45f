// What is being looked at stands in the address's fragment, so that links and the back button work.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const href = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

export const changing = (values) => href({ ...place(), ...values });

// A position in a list means nothing once the list is another.
export const filtering = (values) => changing({ after: "", section: "", object: "", ...values });

export const selecting = (values) => filtering({ group: "", search: "", state: "", ...values });

// A browser never sends the fragment. The token is taken out of it before it can be bookmarked or copied.
export function takeToken() {
  const { token, ...rest } = place();
  if (token === undefined) return;
  sessionStorage.setItem("token", token.trim());
  history.replaceState(null, "", href(rest));
}
