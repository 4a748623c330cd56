/** The package's models, by id. The build writes this module. */
export const shipped: ReadonlyMap<string, { name: string; url(): URL }>;
