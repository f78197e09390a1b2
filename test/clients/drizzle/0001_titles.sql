ALTER TYPE "public"."state" ADD VALUE 'lost';--> statement-breakpoint
ALTER TABLE "books" ADD COLUMN "title" text;--> statement-breakpoint
CREATE INDEX "books_by_author" ON "books" USING btree ("author");
