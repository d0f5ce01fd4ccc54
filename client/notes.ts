/** The notes that `after` adds. Repeats are counted, since the same note can be added twice. */
export function addedNotes(before: string[], after: string[]): string[] {
  const unmatched = [...before];
  return after.filter((note) => {
    const index = unmatched.indexOf(note);
    if (index >= 0) unmatched.splice(index, 1);
    return index < 0;
  });
}
