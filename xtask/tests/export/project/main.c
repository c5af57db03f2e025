int count_platforms(void);

int main(void) {
    return count_platforms() > 0 ? 0 : 3;
}
