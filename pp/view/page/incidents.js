// The incidents: their marks in the chart, and their list under it.
"use strict";

/**
 * @typedef {{since: number, until: number}} Occurrence
 * @typedef {{kind: string, text: string, occurrences: Occurrence[], app?: string, unit?: string,
 *   cgroup?: string, symbol?: string, wait?: string}} Incident As in `everprof changes --format json`.
 */

const MAX_INCIDENTS = 12;
const INCIDENT_MARK = { width: 7, height: 6 };

/**
 * Shows one time of an incident: its range, its service, and the function behind it.
 * @param {Source} source @param {Incident} incident @param {Occurrence} occurrence
 */
function chooseIncident(source, { app, unit, cgroup, symbol, wait }, { since, until }) {
  const event = wait && source.about.events.some(({ name }) => name === "off-cpu") ? "off-cpu" : "";
  const isOfThisEvent = !!wait === (eventOf(source, { event }).name === "off-cpu");
  change({
    ...Object.fromEntries(KEYS.flatMap(key => [[ofBase(key), ""], ...key === "host" ? [] : [[key, ""]]])),
    app, unit, cgroup, event, wait, range: spellTimes([since, until]), base: "", zoom: "", table: "",
    function: isOfThisEvent ? symbol : "", in: "", callees: "",
  });
}

/**
 * Returns the worst incidents of the selected services, each with its times in the chart.
 * @param {Incident[]} incidents @param {State} state @param {Scale} scale
 */
function incidentsInSight(incidents, state, scale) {
  const isSelected = (/** @type {Incident} */ incident) => /** @type {const} */ (["app", "unit", "cgroup"])
    .every(key => !state[key] || !incident[key] || filterSelects(key, state[key] ?? "", incident[key] ?? ""));
  return incidents.filter(isSelected)
    .map(incident => ({ incident, times: incident.occurrences.filter(({ since, until }) => until > scale.since && since < scale.until) }))
    .filter(({ times }) => times.length).slice(0, MAX_INCIDENTS);
}

/** @param {Source} source @param {State} state @param {Incident[]} incidents */
function drawIncidents(source, state, incidents) {
  const scale = timeScale("chart", windowOf(source, state)), shown = incidentsInSight(incidents, state, scale);
  const isChosenTime = (/** @type {Occurrence} */ { since, until }) => state.range === spellTimes([since, until]);
  const chosen = shown.filter(({ times }) => times.some(isChosenTime));

  byId("incidents").replaceChildren(...shown.map(({ incident, times }) => {
    const latest = times[times.length - 1], time = showTime(source.about, latest.since);
    const label = `${scale.until - scale.since > DAY ? time.slice(5, 16) : time.slice(11)} ${incident.text}`;
    const entry = button(label, () => chooseIncident(source, incident, latest), times.some(isChosenTime));
    entry.prepend(element("b", "", incident.kind));
    return element("li", "", titled(entry, `${time} ${incident.text}`));
  }));
  byId("incident").textContent = chosen.map(({ incident }) => incident.text).join(" ");
  // It repeats only what the list had no room for.
  const pressed = byId("incidents").querySelector("[aria-pressed=true]");
  byId("incident").hidden = !pressed || pressed.scrollWidth <= pressed.clientWidth;
  // The worst are drawn last, on top.
  document.getElementById("incident-marks")?.replaceChildren(...shown.reverse().flatMap(({ incident, times }) => times.flatMap(occurrence => {
    const left = scale.x(occurrence.since), right = scale.x(occurrence.until), width = Math.max(right - left, INCIDENT_MARK.width);
    const mark = shape("rect", { class: "incident", x: (left + right - width) / 2, width, y: PLOT.top - INCIDENT_MARK.height, height: INCIDENT_MARK.height, rx: 2 }, shape("title", {}, incident.text));
    mark.addEventListener("pointerdown", event => event.stopPropagation());
    mark.addEventListener("click", () => chooseIncident(source, incident, occurrence));
    return [band(scale, "troubled", [occurrence.since, occurrence.until]), mark];
  })));
}
