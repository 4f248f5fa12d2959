/** The names that the page's JSX compiles to. esbuild imports them into each file that needs them. */

export { Fragment, h } from "preact";
