// The HTML page embeds dygraphs as a classic script, which defines this global.
declare const Dygraph: typeof import('dygraphs').default;
